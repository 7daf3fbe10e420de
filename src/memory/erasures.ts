// Remembers recent erasures, so that a request which began before one leaves nothing behind after it.

import { LRUCache } from "lru-cache";
import type { Owner, Scope } from "./memory.ts";
import type { Changes } from "./state/changes.ts";

const nameOf = (tenant: string, collection = "", user = ""): string => `${tenant}\n${collection}\n${user}`;

export class Erasures {
  readonly #changes: Changes;
  readonly #times = new LRUCache<string, number>({ max: 10_000, ttl: 3_600_000 });

  constructor(changes: Changes) {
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
    await this.#changes.commit(async (_, changes) => changes.push({ type: "erasure", owner, at: Date.now() }));
  }

  since({ tenant, collection_id, user_id }: Scope, time: Date): boolean {
    if (this.#times.size === 0) return false;
    const names = [nameOf(tenant, collection_id)];
    if (user_id !== null) names.push(nameOf(tenant, collection_id, user_id), nameOf(tenant, "", user_id));
    return names.some((name) => (this.#times.get(name) ?? 0) >= time.getTime());
  }
}
