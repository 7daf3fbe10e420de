// Sums up the outcomes that reporters have logged in a scope, for the model to read. Verdicts do not use this.

import { type Static, Type } from "@sinclair/typebox";
import { isNull, sql } from "drizzle-orm";
import { LRUCache } from "lru-cache";
import { Closed } from "../base/json/shape.ts";
import { OUTCOME_CHANNEL } from "../judge/outcomes/decisions.ts";
import type { Bus } from "../store/bus.ts";
import type { Db } from "../store/database.ts";
import { outcomes } from "../store/schema/outcomes.ts";
import type { ExactScope } from "./memory.ts";
import type { MemoryChangeLog } from "./state/changes.ts";
import { Presence, SCAN_STEP } from "./state/presence.ts";
import { keyOf } from "./state/rows.ts";

export const ActionOutcomes = Closed({
  policy_key: Type.String(),
  action_key: Type.String(),
  successes: Type.Integer(),
  failures: Type.Integer(),
});
export type ActionOutcomes = Static<typeof ActionOutcomes>;

const WINDOW = 200;
const MAX_ACTIONS = 10;
const MAX_UNANNOUNCED = 10_000;

async function* scopesWithOutcomes(db: Db): AsyncIterable<string[]> {
  const { tenant, collection_id, user_id } = outcomes;
  const select = () => db.selectDistinct({ tenant, collection_id, user_id }).from(outcomes);
  const keysOf = (rows: Omit<ExactScope, "agent_id">[]): string[] =>
    rows.map((row) => keyOf({ ...row, agent_id: null }));
  yield keysOf(await select().where(isNull(user_id)));
  for (let after: (string | null)[] = ["", "", ""]; ; ) {
    const rows = await select()
      .where(sql`${user_id} is not null and (${tenant}, ${collection_id}, ${user_id}) > ${after}`)
      .orderBy(tenant, collection_id, user_id)
      .limit(SCAN_STEP);
    yield keysOf(rows);
    const last = rows[SCAN_STEP - 1];
    if (!last) return;
    after = [last.tenant, last.collection_id, last.user_id];
  }
}

export class LoggedOutcomes {
  readonly #db: Db;
  readonly #changes: MemoryChangeLog;
  readonly #presence: Presence;
  readonly #cache = new LRUCache<string, Promise<ActionOutcomes[]>>({ max: 10_000, ttl: 10_000 });
  readonly #unannounced = new Map<string, ExactScope>();

  constructor({ db, bus, changes }: { db: Db; bus: Bus; changes: MemoryChangeLog }) {
    this.#db = db;
    this.#changes = changes;
    this.#presence = new Presence(() => scopesWithOutcomes(db));
    bus.subscribe(OUTCOME_CHANNEL, (message) => {
      const [tenant, collection_id, user_id] = JSON.parse(message);
      const scope = { tenant, collection_id, user_id, agent_id: null };
      if (this.#unannounced.size < MAX_UNANNOUNCED) this.#unannounced.set(keyOf(scope), scope);
      this.#forget(scope);
    });
    changes.follow((all) => {
      for (const change of all) {
        if (change.type === "reset") this.#presence.reset();
        if (change.type === "reset" || change.type === "erasure") this.#cache.clear();
        if (change.type === "outcomes") this.#forget(change.scope);
      }
    });
  }

  /** The most recent actions first. Outcomes have no agent, so an agent's scope has none. */
  async in(scope: ExactScope, key: string): Promise<ActionOutcomes[]> {
    if (scope.agent_id !== null || !this.#presence.mayHold(key)) return [];
    const cached = this.#cache.get(key);
    if (cached) return cached;
    const loading = this.#load(scope);
    this.#cache.set(key, loading);
    loading.catch(() => this.#cache.delete(key));
    return loading;
  }

  /** Tells the other replicas through the database, since the bus may not reach them. */
  async announce(): Promise<void> {
    if (this.#unannounced.size === 0) return;
    const scopes = [...this.#unannounced];
    this.#unannounced.clear();
    try {
      await this.#changes.commit(async (_, changes) => {
        for (const [, scope] of scopes) changes.push({ type: "outcomes", scope });
      });
    } catch (error) {
      for (const [key, scope] of scopes) this.#unannounced.set(key, scope);
      throw error;
    }
  }

  #forget(scope: ExactScope): void {
    this.#presence.add(keyOf(scope));
    this.#cache.delete(keyOf(scope));
  }

  async #load({ tenant, collection_id, user_id }: ExactScope): Promise<ActionOutcomes[]> {
    const { rows } = await this.#db.execute<ActionOutcomes>(sql`
      select policy_key, action_key,
        (count(*) filter (where success))::int as successes, (count(*) filter (where not success))::int as failures
      from (
        select policy_key, action_key, success, decided_at from outcomes
        where tenant = ${tenant} and collection_id = ${collection_id}
          and ${user_id === null ? sql`user_id is null` : sql`user_id = ${user_id}`}
        order by user_id desc, decided_at desc limit ${WINDOW}
      ) as latest
      where policy_key is not null and action_key is not null
      group by policy_key, action_key order by max(decided_at) desc limit ${MAX_ACTIONS}`);
    return rows;
  }
}
