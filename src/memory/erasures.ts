// Remembers recent erasures, so that a request which began before one leaves nothing behind after it.

import { eq } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import type { Log } from "../base/log.ts";
import { batched } from "../store/batch.ts";
import type { Clock } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import { chatTurns, memories } from "../store/schema/memory.ts";
import { anyOf } from "../store/sql.ts";
import { blankTurnsQuoting } from "./history.ts";
import type { ExactScope, Owner } from "./memory.ts";
import { blankLateReplies, blankReply } from "./replies.ts";
import type { MemoryChangeLog } from "./state/changes.ts";

type Whose = Omit<ExactScope, "agent_id">;

const nameOf = (tenant: string, collection = "", user = ""): string => `${tenant}\n${collection}\n${user}`;

export class Erasures {
  readonly #db: Db;
  readonly #clock: Clock;
  readonly #changes: MemoryChangeLog;
  readonly #log: Log;
  readonly #blankIfLate: (key: string) => Promise<unknown>;
  readonly #times = new LRUCache<string, number>({ max: 10_000, ttl: 3_600_000 });

  constructor({ db, clock, changes, log }: { db: Db; clock: Clock; changes: MemoryChangeLog; log: Log }) {
    this.#db = db;
    this.#clock = clock;
    this.#log = log;
    this.#blankIfLate = batched((keys: string[]) => blankLateReplies(db, keys).then(() => keys));
    this.#changes = changes;
    changes.follow((all) => {
      for (const change of all) {
        if (change.type !== "erasure") continue;
        const { tenant, collection_id, user_id } = change.owner;
        this.#times.set(nameOf(tenant, collection_id, user_id), change.at);
      }
    });
  }

  async announce(owner: Owner): Promise<void> {
    await this.#changes.commit(
      async (_, changes) => changes.push({ type: "erasure", owner, at: this.#clock.now().getTime() }),
      owner.tenant,
    );
  }

  /** `time` is by this machine's clock. Erasures are timed by the database's, since another replica's may differ. */
  since({ tenant, collection_id, user_id }: Whose, time: Date): boolean {
    if (this.#times.size === 0) return false;
    const names = [nameOf(tenant, collection_id)];
    if (user_id !== null) names.push(nameOf(tenant, collection_id, user_id), nameOf(tenant, "", user_id));
    const began = this.#clock.now().getTime() - (Date.now() - time.getTime());
    return names.some((name) => (this.#times.get(name) ?? 0) >= began);
  }

  /** For a reply that has just been stored, by a request that began at `began`. */
  async reviewReply(scope: Whose, began: Date, key: string, quoted: string[]): Promise<void> {
    if (quoted.length > 0) await this.#blankIfLate(key);
    if (await this.#overtook(scope, began)) await blankReply(this.#db, key);
  }

  /** As `reviewReply`, for a turn of history, and in the background. */
  reviewTurn(scope: ExactScope, began: Date, id: string, quoted: string[]): void {
    this.#reviewTurn(scope, began, id, quoted).catch((err) =>
      this.#log.debug({ err }, "a turn of history was not checked against erasures"),
    );
  }

  async #reviewTurn(scope: ExactScope, began: Date, id: string, quoted: string[]): Promise<void> {
    if (await this.#overtook(scope, began)) await this.#db.delete(chatTurns).where(eq(chatTurns.id, id));
    if (quoted.length === 0) return;
    const left = await this.#db.select({ id: memories.id }).from(memories).where(anyOf(memories.id, quoted));
    await blankTurnsQuoting(
      this.#db,
      quoted.filter((each) => !left.some((memory) => memory.id === each)),
    );
  }

  /** An erasure is announced before it deletes, and this reads after a commit, so one of the two sees the other. */
  async #overtook(scope: Whose, began: Date): Promise<boolean> {
    await this.#changes.catchUp();
    return this.since(scope, began);
  }
}
