// The embedded store: a locked folder, PGlite in a thread, and one connection to it.

import { join, resolve } from "node:path";
import type { Log } from "../../base/log.ts";
import type { SqlSession } from "../connections.ts";
import { Connections } from "../connections.ts";
import { PeriodicJobs } from "../periodic-jobs.ts";
import { Engine } from "./engine.ts";
import { lockFolder } from "./lock.ts";
import { EngineSocket } from "./socket.ts";

/** Bounds the write-ahead log, the pause for a checkpoint, and the replay after a crash. */
const CHECKPOINT_BYTES = 64 * 1024 * 1024;

const CHECKPOINT_DUE = `
  select from pg_control_checkpoint() where pg_current_wal_insert_lsn() - redo_lsn > ${CHECKPOINT_BYTES}`;

// Thresholds grow with the table, so the work for each row stays the same. The last keeps transaction ids from wrapping.
const TABLES_DUE = `
  select case when vacuum then 'vacuum ' else 'analyze ' end || name as statement from (
    select c.oid::regclass::text as name,
      pg_stat_get_dead_tuples(c.oid) > 500 + reltuples / 5 or age(relfrozenxid) > 200000000 as vacuum,
      pg_stat_get_mod_since_analyze(c.oid) > 500 + reltuples and relnamespace = 'public'::regnamespace as stale
    from pg_class c where relkind = 'r'
  ) tables where vacuum or stale`;

export function startUpkeep(connections: Connections, log: Log): PeriodicJobs {
  // One statement at a time, so that waiting queries run in between.
  const run: SqlSession["query"] = (statement) => connections.lend((one) => one.query(statement), { patient: true });
  const chores = new PeriodicJobs(log);
  chores.every(1, "checkpoint", async () => {
    if ((await run(CHECKPOINT_DUE)).rowCount === 1) await run("checkpoint");
  });
  chores.every(10, "vacuum", async () => {
    for (const { statement } of (await run(TABLES_DUE)).rows) await run(statement);
  });
  return chores;
}

/** Long, because a statement can only be stopped by restarting the engine, and all others queue behind it. */
const PATIENCE_MS = 30_000;

export const storeFolder = (dataDir: string): string => join(resolve(dataDir), "store");

export async function openEmbedded(
  dataDir: string,
  log: Log,
): Promise<{ connections: Connections; close(): Promise<void> }> {
  const unlock = lockFolder(dataDir);
  const engine = new Engine(storeFolder(dataDir), log);
  try {
    await engine.running();
  } catch (error) {
    unlock();
    throw error;
  }
  const pool = {
    stream: () => new EngineSocket(engine),
    // Spelled out, so that PG* variables meant for another server change nothing.
    user: "postgres",
    database: "postgres",
    ssl: false,
    sslnegotiation: "postgres",
    options: " ",
    // PGlite has one session, so a transaction must have it to itself.
    max: 1,
    idleTimeoutMillis: 0,
    connectionTimeoutMillis: PATIENCE_MS,
  } as const;
  const connections = new Connections({ pool, ownSession: true, statementMs: PATIENCE_MS, log });
  const upkeep = startUpkeep(connections, log);
  return {
    connections,
    async close() {
      await upkeep.close();
      await connections.close();
      await engine.stop();
      unlock();
    },
  };
}
