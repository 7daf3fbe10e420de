// Signs entries into this process's hash chains. A tenant has one, and more only while commits overlap.

import { LRUCache } from "lru-cache";
import { newId, timeOfId } from "../base/ids.ts";
import { digestOf } from "../base/json/canonical.ts";
import type { JsonObject } from "../base/json/value.ts";
import { type Row, row } from "../store/insert.ts";
import { splitText } from "../store/parts.ts";
import { ledger } from "../store/schema/receipts.ts";
import { ENTRY_FORMAT, ENTRY_TYPE } from "./format.ts";
import type { Signer } from "./signer.ts";

export const ENTRY_KINDS = [
  "receipt",
  "vote",
  "release",
  "revocation",
  "result",
  "key",
  "bundle",
  "profile",
  "pin",
  "freeze",
] as const;
export type EntryKind = (typeof ENTRY_KINDS)[number];

export interface Entry {
  id: string;
  tenant: string;
  kind: EntryKind;
  /** Signed, and kept for good: no text of a user or a model belongs here. */
  claims: JsonObject;
  search?: {
    [Column in "verdict" | "tool" | "principal" | "policy_key" | "session_id" | "user_id"]?: string | undefined;
  };
  details?: object;
  input?: string | null;
}

/** What joins the entries of one call. */
const aboutOf = ({ claims, details }: Pick<Entry, "claims" | "details">): string | undefined =>
  (claims.hold_id ?? claims.receipt_id ?? (details as JsonObject | undefined)?.hold_id ?? undefined) as
    | string
    | undefined;

interface Head {
  chain: string;
  seq: number;
  digest: string | null;
}

/** By tenant, the chains that no commit is appending to. */
type IdleChains = LRUCache<string, Head[]>;

export class Chains {
  readonly #signer: Signer;
  readonly #idle: IdleChains = new LRUCache({ max: 10_000 });

  constructor(signer: Signer) {
    this.#signer = signer;
  }

  appender(): Appender {
    return new Appender(this.#signer, this.#idle);
  }
}

/** Signs the entries of one commit, into chains that it has to itself. */
export class Appender {
  readonly #signer: Signer;
  readonly #idle: IdleChains;
  readonly #heads = new Map<string, Head>();

  constructor(signer: Signer, idle: IdleChains) {
    this.#signer = signer;
    this.#idle = idle;
  }

  seal({ id, tenant, kind, claims, search, details, input }: Entry): Row {
    const head = this.#heads.get(tenant) ??
      this.#idle.get(tenant)?.pop() ?? { chain: newId("chain"), seq: 0, digest: null };
    const { chain } = head;
    const seq = head.seq + 1;
    const iat = Math.floor(Date.now() / 1000);
    const payload = { v: ENTRY_FORMAT, jti: id, kind, tenant, iat, ...claims, chain, seq, prev: head.digest };
    const jws = this.#signer.sign(ENTRY_TYPE, payload);
    this.#heads.set(tenant, { chain, seq, digest: digestOf(jws) });
    const split = input ? splitText(tenant, input) : undefined;
    const texts = { details, input_part: split?.part, input_rest: split?.rest };
    return row(
      ledger,
      {
        tenant,
        id,
        kind,
        chain,
        seq,
        jws,
        created_at: timeOfId(id),
        about: aboutOf({ claims, details }),
        ...search,
        ...texts,
      },
      split?.parts,
    );
  }

  /** Lets its chains go on. A failed commit may or may not have landed, so its chains end there. */
  committed(): void {
    for (const [tenant, head] of this.#heads) if (!this.#idle.get(tenant)?.push(head)) this.#idle.set(tenant, [head]);
  }
}
