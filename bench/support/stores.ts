// Makes large stores quickly, by copying real rows in SQL while the gateway is stopped.

import { type SQL, sql } from "drizzle-orm";
import { createLog } from "../../src/base/log.ts";
import { NO_TIMEOUTS } from "../../src/cli/operations/backup/format.ts";
import { openDatabase, visitStore } from "../../src/store/database.ts";
import { type FreshStore, freshEmbedded, freshPostgres } from "../../test/support/database.ts";

export const STORE_OPTION = {
  type: "string" as const,
  multiple: true as const,
  default: process.env.TEST_POSTGRES_URL ? ["postgres", "embedded"] : ["embedded"],
};

export async function withStore<T>(kind: string, work: (store: FreshStore) => Promise<T>): Promise<T> {
  if (kind !== "postgres" && kind !== "embedded") throw new Error(`--store takes embedded or postgres, not ${kind}`);
  const store = await (kind === "postgres" ? freshPostgres() : freshEmbedded());
  return work(store).finally(store.remove);
}

export const DAY_MS = 86_400_000;
export const COMMON_TOOL = "get_order";
/** In one copy of 5,000, so that a search with no index has far to go for a page. */
export const RARE_TOOL = "delete_account";
const BATCH = 5000;

/** A number below `count` for copy `n`. Each salt gives a draw of its own, the same in every run. */
export const draw = (salt: number, count: number): SQL => sql.raw(`abs(hashint8extended(n, ${salt}) % ${count})`);

export interface Copying {
  table: string;
  count: number;
  /** They are spread evenly over that many days, up to now. */
  days: number;
  /** The statement for one batch. `copies` has the columns `n`, `id`, `made_at`, `tool`, `principal` and `policy_key`. */
  insert(copies: SQL): SQL;
}

export async function fill(store: FreshStore, { table, count, days, insert }: Copying): Promise<void> {
  const start = performance.now();
  const now = Date.now();
  const where = { ...store, log: createLog("warn") };
  const database = await openDatabase(where);
  try {
    for (let first = 0; first < count; first += BATCH) {
      const copies = sql`(
        select n, 'rcpt_' || lpad(to_hex(ms), 12, '0') || left(md5(n::text), 20) as id, to_timestamp(ms / 1000.0) as made_at,
          case when n % 5000 = 0 then ${RARE_TOOL} when ${draw(1, 10)} < 4 then ${COMMON_TOOL}
            else 'tool_' || ${draw(2, 40)} end as tool,
          'agent-' || ${draw(3, 200)} as principal, 'policy-' || ${draw(4, 12)} as policy_key
        from generate_series(${first}::bigint, ${Math.min(first + BATCH, count) - 1}::bigint) as n,
          lateral (select ${now}::bigint - (${count} - n) * ${days * DAY_MS}::bigint / ${count} as ms) as clock)`;
      await database.db.execute(insert(copies));
    }
  } finally {
    await database.close();
  }
  await visitStore(where, (tx) => tx.query(`${NO_TIMEOUTS}; analyze ${table}`));
  console.error(`Wrote ${count} rows of ${table} in ${((performance.now() - start) / 1000).toFixed(1)} s`);
}
