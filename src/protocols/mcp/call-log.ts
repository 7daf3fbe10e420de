// Records each forward before it is sent, and its result afterwards. Every forward gets an entry in the ledger: from
// this process, or from whichever finds that this one has died.

import { randomUUID } from "node:crypto";
import { and, eq, gte, isNull, lt, sql } from "drizzle-orm";
import type { CallText } from "../../base/calls.ts";
import { firstIdAt, newId } from "../../base/ids.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Settings } from "../../base/settings/settings.ts";
import type { Entry } from "../../receipts/chain.ts";
import { saltedDigest } from "../../receipts/digests.ts";
import type { Ledger, Writes } from "../../receipts/ledger.ts";
import { type Clock, secondsAfter } from "../../store/clock.ts";
import type { Db } from "../../store/database.ts";
import { isRefusal } from "../../store/failure.ts";
import { type Row, row } from "../../store/insert.ts";
import { mcpCalls, mcpReplicas, mcpResults } from "../../store/schema/mcp.ts";
import { CALL_PREFIX, type HistoryScope, readHistory, type SessionHistory, UNNAMED_SECONDS } from "./history.ts";
import type { ResultContent, ResultStatus } from "./results.ts";

const LEASE_SECONDS = 8;
/** Longer than a commit can take, so that it covers the calls that are being committed. */
const COMMIT_MS = 30_000;
/** How long a result that nothing depends on waits to share the commit of another call. */
const SHARE_MS = 5;

export interface Forward {
  id: string;
  scope: HistoryScope;
  receipt_id: string;
}

export interface CallResult {
  status: ResultStatus;
  content: ResultContent;
  /** Committed with it. */
  rows?: Row[];
}

interface Deps {
  db: Db;
  clock: Clock;
  ledger: Ledger;
  settings: Settings;
}

/** `content` is what rules may read of the result. Only its digest is signed, and only the salt is kept beside that. */
function resultEntry(
  { tenant, principal, receipt_id }: { tenant: string; principal: string; receipt_id: string },
  status: ResultStatus,
  content?: string,
): Entry {
  const salt = randomUUID();
  const claims = { receipt_id, principal, status, result_digest: content ? saltedDigest(salt, content) : null };
  return { id: newId("result"), tenant, kind: "result", claims, ...(content && { details: { salt } }) };
}

export class CallLog {
  readonly #deps: Deps;
  readonly #replica = newId("replica");
  /** By the id of each forward whose result is not yet durable: the first attempt to make it so. */
  readonly #open = new Map<string, Promise<unknown>>();
  /** Results that the store did not take. */
  readonly #unsaved = new Map<string, Writes>();
  /** The end of the queue of each session whose history is being read. */
  readonly #turns = new Map<string, Promise<void>>();
  /** Set while results wait for the next commit. */
  #sharing: { ended: Promise<void>; end(): void } | undefined;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  /** Waits until the session's calls before this one are committed. Answers with the function that ends the turn. */
  async takeTurn({ session }: HistoryScope): Promise<() => void> {
    const before = this.#turns.get(session);
    let end!: () => void;
    const turn = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#turns.set(session, turn);
    await before;
    return () => {
      if (this.#turns.get(session) === turn) this.#turns.delete(session);
      end();
    };
  }

  async history(scope: HistoryScope): Promise<SessionHistory> {
    await this.#saveAll();
    return readHistory(this.#deps.db, scope, this.#deps.settings.limits.history_bytes);
  }

  /** Commit it before the forward is sent. A repeat has no `call`. */
  row({ id, scope, receipt_id }: Forward, call?: CallText, position?: number): Row {
    const { clock, settings } = this.#deps;
    this.#sharing?.end();
    const kept = Math.max(UNNAMED_SECONDS, scope.named ? settings.retention.history_days * 86_400 : 0);
    return row(mcpCalls, {
      id,
      ...scope,
      position,
      replica: this.#replica,
      receipt_id,
      call: call && { name: call.name, arguments: call.arguments },
      expires_at: secondsAfter(clock.now(), kept),
    });
  }

  /**
   * Records what `sending` ends with. Answers false if the store did not take it, and it is then tried again later.
   * Unless it is `awaited` or has rows, it waits a moment for another commit.
   */
  record(forward: Forward, sending: Promise<CallResult>, { awaited }: { awaited: boolean }): Promise<boolean> {
    const saved = sending
      .then(async ({ status, content, rows = [] }) => {
        if (!awaited && rows.length === 0) await this.#nextCommit();
        const text = writeJson(content);
        const fits = Buffer.byteLength(text) <= this.#deps.settings.limits.history_bytes;
        const kept = row(mcpResults, { call_id: forward.id, content: fits ? text : writeJson({ omitted: true }) });
        const source = { ...forward.scope, receipt_id: forward.receipt_id };
        const entry = resultEntry(source, status, content.text === undefined ? undefined : text);
        await this.#save(forward.id, { entries: [entry], rows: [kept, ...rows] });
        return true;
      })
      .catch(() => false);
    this.#open.set(forward.id, saved);
    return saved;
  }

  /** Call it every second or two. */
  async renewLease(seconds: number = LEASE_SECONDS): Promise<void> {
    await this.#saveAll();
    let open_from = firstIdAt(CALL_PREFIX, new Date(Date.now() - COMMIT_MS));
    for (const id of this.#open.keys()) if (id < open_from) open_from = id;
    const lease = { open_from, lease_until: sql`now() + make_interval(secs => ${seconds})` };
    await this.#deps.db
      .insert(mcpReplicas)
      .values({ id: this.#replica, ...lease })
      .onConflictDoUpdate({ target: mcpReplicas.id, set: lease });
  }

  /** Records as unknown the calls that a replica left open when it died. */
  async recordAbandoned(): Promise<void> {
    const { db, ledger } = this.#deps;
    const lapsed = lt(mcpReplicas.lease_until, sql`now()`);
    for (const { id } of await db.select({ id: mcpReplicas.id }).from(mcpReplicas).where(lapsed)) {
      await ledger.transact(async (tx, writes) => {
        const [dead] = await tx
          .delete(mcpReplicas)
          .where(and(eq(mcpReplicas.id, id), lapsed))
          .returning();
        if (!dead) return;
        const open = await tx
          .select({ tenant: mcpCalls.tenant, principal: mcpCalls.principal, receipt_id: mcpCalls.receipt_id })
          .from(mcpCalls)
          .leftJoin(mcpResults, eq(mcpResults.call_id, mcpCalls.id))
          .where(and(gte(mcpCalls.id, dead.open_from), eq(mcpCalls.replica, id), isNull(mcpResults.call_id)));
        for (const call of open) writes.entries.push(resultEntry(call, "unknown"));
      });
    }
  }

  /** Once the servers are disconnected. What cannot be saved now is left to `recordAbandoned`. */
  async close(): Promise<void> {
    await Promise.all(this.#open.values());
    await this.renewLease(0).catch(() => {});
  }

  #nextCommit(): Promise<void> {
    if (this.#sharing) return this.#sharing.ended;
    let end!: () => void;
    const ended = new Promise<void>((resolve) => {
      const timer = setTimeout(() => end(), SHARE_MS);
      end = () => {
        clearTimeout(timer);
        this.#sharing = undefined;
        resolve();
      };
    });
    this.#sharing = { ended, end };
    return ended;
  }

  async #save(id: string, writes: Writes): Promise<void> {
    try {
      await this.#deps.ledger.commit(writes);
    } catch (error) {
      // A refusal means that an earlier attempt did land.
      if (!isRefusal(error)) {
        this.#unsaved.set(id, writes);
        throw error;
      }
    }
    this.#unsaved.delete(id);
    this.#open.delete(id);
  }

  async #saveAll(): Promise<void> {
    await Promise.all(Array.from(this.#unsaved, ([id, writes]) => this.#save(id, writes)));
  }
}
