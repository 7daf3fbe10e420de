// The checkpoints and vacuums that a server's background processes would do, and PGlite does not.

import type { Log } from "../../log.ts";
import type { Connections, Session } from "../connections.ts";

const INTERVAL_MS = 1000;
/** Bounds the write-ahead log, the pause for a checkpoint, and the replay after a crash. */
const CHECKPOINT_BYTES = 64 * 1024 * 1024;
/** Rounds between looks at the tables, unless a checkpoint shows that much was written. */
const VACUUM_ROUNDS = 10;

const CHECKPOINT_DUE = `
  select from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_BYTES}`;

// Thresholds grow with the table, so the work for each row stays the same. The last keeps transaction ids from wrapping.
const NEXT_CHORE = `
  select case when vacuum then 'vacuum ' else 'analyze ' end || name as statement from (
    select c.oid::regclass::text as name,
      pg_stat_get_dead_tuples(c.oid) > 500 + reltuples / 5 or age(relfrozenxid) > 200000000 as vacuum,
      pg_stat_get_mod_since_analyze(c.oid) > 500 + reltuples and relnamespace = 'public'::regnamespace as stale
    from pg_class c where relkind = 'r'
  ) tables where vacuum or stale`;

/** Answers with the function that stops it. */
export function startUpkeep(connections: Connections, log: Log): () => void {
  let timer: NodeJS.Timeout | undefined;
  let stopped = false;
  let failing = false;
  let rounds = 0;
  // One at a time, so that waiting queries run in between.
  const run: Session["query"] = (statement) => connections.lend((one) => one.query(statement), { patient: true });

  async function round(): Promise<void> {
    const due = (await run(CHECKPOINT_DUE)).rowCount === 1;
    if (due) await run("checkpoint");
    if (!due && ++rounds % VACUUM_ROUNDS !== 0) return;
    for (const { statement } of (await run(NEXT_CHORE)).rows) await run(statement);
  }

  function schedule(): void {
    if (stopped) return;
    timer = setTimeout(async () => {
      try {
        await round();
        failing = false;
      } catch (err) {
        if (!failing && !stopped) log.warn({ err }, "upkeep of the embedded store is failing");
        failing = true;
      }
      schedule();
    }, INTERVAL_MS).unref();
  }

  schedule();
  return () => {
    stopped = true;
    clearTimeout(timer);
  };
}
