// Remembers recent erasures, so that a request which began before one leaves nothing behind after it.

import { eq } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import type { Log } from "../log.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { chatTurns } from "../store/schema/memory.ts";
import type { Owner, Scope } from "./memory.ts";
import { blankLateReplies, blankReply } from "./replies.ts";
import type { Changes } from "./state/changes.ts";

const nameOf = (tenant: string, collection = "", user = ""): string => `${tenant}\n${collection}\n${user}`;

export class Erasures {
  readonly #db: Db;
  readonly #changes: Changes;
  readonly #log: Log;
  readonly #blankIfLate: (key: string) => Promise<unknown>;
  readonly #times = new LRUCache<string, number>({ max: 10_000, ttl: 3_600_000 });

  constructor({ db, changes, log }: { db: Db; changes: Changes; log: Log }) {
    this.#db = db;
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
      async (_, changes) => changes.push({ type: "erasure", owner, at: Date.now() }),
      owner.tenant,
    );
  }

  since({ tenant, collection_id, user_id }: Scope, time: Date): boolean {
    if (this.#times.size === 0) return false;
    const names = [nameOf(tenant, collection_id)];
    if (user_id !== null) names.push(nameOf(tenant, collection_id, user_id), nameOf(tenant, "", user_id));
    return names.some((name) => (this.#times.get(name) ?? 0) >= time.getTime());
  }

  /** For a reply that has just been stored, by a request that began at `began`. */
  async reviewReply(scope: Scope, began: Date, key: string, quoted: string[]): Promise<void> {
    if (quoted.length > 0) await this.#blankIfLate(key);
    if (await this.#overtook(scope, began)) await blankReply(this.#db, key);
  }

  /** As `reviewReply`, for a turn of history, and in the background. */
  reviewTurn(scope: Scope, began: Date, id: string): void {
    this.#overtook(scope, began)
      .then((erased) => (erased ? this.#db.delete(chatTurns).where(eq(chatTurns.id, id)) : undefined))
      .catch((err) => this.#log.debug({ err }, "a turn of history was not checked against erasures"));
  }

  /** An erasure is announced before it deletes, and this reads after a commit, so one of the two sees the other. */
  async #overtook(scope: Scope, began: Date): Promise<boolean> {
    await this.#changes.catchUp();
    return this.since(scope, began);
  }
}
