// Verifies an export in one pass: signatures, chains, texts, verdicts and the checkpoint.

import { CountersignError } from "../../base/errors.ts";
import { ENTRY_FORMAT, ENTRY_TYPE, formatOf } from "../../receipts/chain.ts";
import { CHECKPOINT_TYPE, type Checkpoint, ContentDigest, type EntryLine } from "../../receipts/checkpoint.ts";
import type { EntryClaims, JudgementClaims } from "../../receipts/claims.ts";
import type { TrustedKeys } from "../../receipts/verify.ts";
import { ChainVerifier } from "../../receipts/verify.ts";
import { ExportedBundles } from "./bundles.ts";
import type { Line } from "./read.ts";
import type { Replays } from "./replays.ts";
import { type Finding, reproduce, voteFault } from "./reproduce.ts";

const MAX_PROBLEMS = 100;

export interface Problem {
  line: number;
  /** The entry's id, as it claims. */
  id: string | null;
  message: string;
}

export interface AuditReport extends Record<Finding, number> {
  entries: number;
  chains: number;
  /** Null unless it is there and its signature is good. */
  checkpoint: Checkpoint | null;
  problem_count: number;
  /** The first hundred. */
  problems: Problem[];
}

export interface AuditOptions {
  keys: TrustedKeys;
  replays: Replays;
  earlier?: Checkpoint | undefined;
}

/** From an earlier export, or from its last line alone. */
export async function checkpointIn(lines: AsyncIterable<Line>, keys: TrustedKeys, source: string): Promise<Checkpoint> {
  let last: Line | undefined;
  for await (const line of lines) last = line;
  const opened =
    last?.value?.type === "checkpoint" ? keys.open<Checkpoint>(last.value.jws, CHECKPOINT_TYPE) : undefined;
  if (opened?.claims && !opened.fault) return opened.claims;
  const message = opened ? `The checkpoint in ${source} ${opened.fault}.` : `${source} does not end with a checkpoint.`;
  throw new CountersignError("invalid_setting", message);
}

class Audit {
  readonly #options: AuditOptions;
  readonly #chains: ChainVerifier;
  readonly #bundles = new ExportedBundles();
  readonly #content = new ContentDigest();
  readonly #report: AuditReport = {
    entries: 0,
    chains: 0,
    reproduced: 0,
    erased: 0,
    unparsed: 0,
    rules_failed: 0,
    checkpoint: null,
    problem_count: 0,
    problems: [],
  };

  constructor(options: AuditOptions) {
    this.#options = options;
    this.#chains = new ChainVerifier(options.earlier);
  }

  async run(lines: AsyncIterable<Line>): Promise<AuditReport> {
    let ended = false;
    let last = 0;
    for await (const { number, text, value } of lines) {
      last = number;
      if (ended) this.#note(number, "the line comes after the checkpoint");
      else if (!value) this.#note(number, "the line is not one that an export has");
      else if (value.type === "entry") await this.#entry(number, value);
      else if (value.type === "bundle") this.#note(number, this.#bundles.add(value));
      else if (value.type === "checkpoint") this.#checkpoint(number, value.jws);
      ended ||= value?.type === "checkpoint";
      this.#content.add(text);
    }
    await this.#options.replays.settled();
    if (!ended) this.#note(last, "the export ends with no checkpoint: it was cut off");
    this.#report.problems.sort((a, b) => a.line - b.line);
    return { ...this.#report, chains: this.#chains.chains };
  }

  async #entry(number: number, entry: EntryLine): Promise<void> {
    const { keys, replays } = this.#options;
    this.#report.entries++;
    const { claims, fault } = keys.open<EntryClaims & JudgementClaims>(entry.jws, ENTRY_TYPE);
    const id = typeof claims?.jti === "string" ? claims.jti : null;
    // The format is signed, so a newer entry cannot claim the older semantics.
    const semantics = claims && formatOf(claims) === 1 ? "lenient" : "strict";
    const bundle = claims && entry.input !== null ? this.#bundles.get(claims.bundle_digest, semantics) : undefined;
    if (fault || !claims) return this.#note(number, fault, id);

    for (const misplaced of this.#chains.follow(entry.jws, claims)) this.#note(number, misplaced, id);
    if (formatOf(claims) > ENTRY_FORMAT) return this.#note(number, "it is of a newer format: upgrade Countersign", id);
    if (claims.kind === "vote") this.#note(number, voteFault(claims, entry), id);
    if (claims.kind !== "receipt" && claims.kind !== "release") return;
    const work = reproduce(replays.rules, bundle, claims, entry).then((result) => {
      if ("fault" in result) this.#note(number, result.fault, id);
      else this.#report[result.finding]++;
    });
    await replays.add(work, (entry.input?.length ?? 0) + (entry.details?.length ?? 0));
  }

  #checkpoint(number: number, jws: string): void {
    const { claims, fault } = this.#options.keys.open<Checkpoint>(jws, CHECKPOINT_TYPE);
    if (fault || !claims) {
      this.#note(number, `the checkpoint ${fault}`);
      return;
    }
    this.#report.checkpoint = claims;
    for (const lost of this.#chains.conclude(claims)) this.#note(number, lost);
    if (claims.content_digest !== this.#content.value) this.#note(number, "the file was changed after it was exported");
  }

  #note(line: number, message: string | undefined, id: string | null = null): void {
    if (message === undefined) return;
    if (this.#report.problem_count++ < MAX_PROBLEMS) this.#report.problems.push({ line, id, message });
  }
}

export function auditExport(lines: AsyncIterable<Line>, options: AuditOptions): Promise<AuditReport> {
  return new Audit(options).run(lines);
}
