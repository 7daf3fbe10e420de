// Reads and charges budget counters under their rows' locks, so that no two calls spend the same room.

import { hash } from "node:crypto";
import type { Charge } from "../../base/conditions.ts";
import { type Ledger, MAX_BATCH_TEXT, type Writes } from "../../receipts/ledger.ts";
import { batched } from "../../store/batch.ts";
import type { Db } from "../../store/database.ts";
import { asStoreError, isRefusal } from "../../store/failure.ts";
import { textArray } from "../../store/insert.ts";
import { Counter } from "./counter.ts";
import type { UsageReader } from "./usage.ts";

/** An update that changes nothing locks a row that exists, and gives it as the last holder of the lock left it. */
const LOCK = {
  name: "lock_budget_counters",
  text: `insert into budget_counters (tenant, id, name, key, expires_at)
    select unnest($1::text[]), unnest($2::text[]), unnest($3::text[]), unnest($4::text[]), now()
    on conflict (tenant, id) do update set state = budget_counters.state
    returning id, state, extract(epoch from clock_timestamp())::float8 * 1000 as now`,
};

/** An upsert, since that always finds its rows by their key, whatever the planner thinks of the table's size. */
const SAVE = {
  name: "save_budget_counters",
  text: `insert into budget_counters (tenant, id, name, key, state, expires_at)
    select unnest($1::text[]), unnest($2::text[]), '', '', unnest($3::text[]),
      to_timestamp(unnest($4::text[])::float8 / 1000)
    on conflict (tenant, id) do update set state = excluded.state, expires_at = excluded.expires_at`,
};

const arraysOf = (rows: string[][]): Buffer[] =>
  (rows[0] ?? []).map((_, column) => textArray(rows.map((row) => row[column] as string)));

const counterId = (tenant: string, { name, key }: Pick<Charge, "name" | "key">): string =>
  hash("sha256", JSON.stringify([tenant, name, key]));

/** The charges that a request may make. */
export interface Spending {
  tenant: string;
  charges: readonly Charge[];
}

/** Locked until the transaction ends. */
export class Counters {
  readonly #counters: Map<string, Counter>;
  /** The tenant of each that was charged, by its id. */
  readonly #charged = new Map<string, string>();

  private constructor(counters: Map<string, Counter>) {
    this.#counters = counters;
  }

  /** Call it before any other lock is taken, or two transactions could wait for each other. */
  static async lock(tx: Db, spendings: readonly Spending[]): Promise<Counters> {
    const wanted = new Map<string, string[]>();
    for (const { tenant, charges } of spendings) {
      for (const charge of charges) {
        const id = counterId(tenant, charge);
        wanted.set(id, [tenant, id, JSON.stringify(charge.name), JSON.stringify(charge.key)]);
      }
    }
    if (wanted.size === 0) return new Counters(new Map());
    const ordered = [...wanted.keys()].sort().map((id) => wanted.get(id) as string[]);
    const { rows } = await tx.$client.query({ ...LOCK, values: arraysOf(ordered) });
    // When the last lock was had.
    const now = Number(rows.at(-1).now);
    return new Counters(new Map(rows.map(({ id, state }) => [id, new Counter(JSON.parse(state), now)])));
  }

  reader(tenant: string): UsageReader {
    return (charge) => this.#get(counterId(tenant, charge)).used(charge.window_seconds);
  }

  charge(tenant: string, charges: readonly Charge[] = []): void {
    for (const charge of charges) {
      const id = counterId(tenant, charge);
      this.#get(id).add(charge);
      this.#charged.set(id, tenant);
    }
  }

  async save(tx: Db): Promise<void> {
    const rows = Array.from(this.#charged, ([id, tenant]) => {
      const { state, expires } = this.#get(id).stored();
      return [tenant, id, JSON.stringify(state), String(expires)];
    });
    if (rows.length > 0) await tx.$client.query({ ...SAVE, values: arraysOf(rows) });
  }

  #get(id: string): Counter {
    const counter = this.#counters.get(id);
    if (!counter) throw new Error("A budget's counter was used without its lock.");
    return counter;
  }
}

interface Turn<T = unknown> extends Spending {
  /** About how many characters it writes. */
  size: number;
  /** Set if `work` takes locks of its own. */
  alone: boolean;
  /** It may run twice, and then only the second run counts. */
  work(counters: Counters, tx: Db, writes: Writes): Promise<T> | T;
}

/** Requests that arrive together share a transaction, so a busy counter is locked and written once for them all. */
export class Budgets {
  readonly #ledger: Ledger;
  /** Undefined if the transaction had no room for it. */
  readonly #offer: (turn: Turn) => Promise<{ result: unknown } | undefined>;

  constructor(ledger: Ledger) {
    this.#ledger = ledger;
    this.#offer = batched((turns: Turn[]) => {
      let count = 0;
      for (let size = 0; count < turns.length && size <= MAX_BATCH_TEXT; count++) size += turns[count]?.size ?? 0;
      return this.#transact(turns.slice(0, count));
    });
  }

  /** Resolves once the charges, and what `work` pushed to `writes`, are durable. */
  async transact<T>(turn: Turn<T>): Promise<T> {
    let done: { result: unknown } | undefined;
    await this.#ledger.counting(async () => {
      try {
        while (!turn.alone && !done) done = await this.#offer(turn);
      } catch (error) {
        // Otherwise nothing was committed, and the fault may have been another request's.
        if (asStoreError(error) && !isRefusal(error)) throw error;
      }
      done ??= (await this.#transact([turn], `budgets ${turn.tenant}`))[0];
    });
    return done?.result as T;
  }

  #transact(turns: Turn[], lane = "budgets"): Promise<{ result: unknown }[]> {
    const work = async (tx: Db, writes: Writes): Promise<{ result: unknown }[]> => {
      const counters = await Counters.lock(tx, turns);
      const results: { result: unknown }[] = [];
      for (const turn of turns) results.push({ result: await turn.work(counters, tx, writes) });
      await counters.save(tx);
      return results;
    };
    return this.#ledger.transactIn(lane, work, { counted: true });
  }
}
