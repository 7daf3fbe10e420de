// The embedded store: a locked folder, PGlite in a thread, and one connection to it.

import { join, resolve } from "node:path";
import type { Log } from "../../base/log.ts";
import { Connections } from "../connections.ts";
import { Engine } from "./engine.ts";
import { lockFolder } from "./lock.ts";
import { EngineSocket } from "./socket.ts";
import { startUpkeep } from "./upkeep.ts";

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
  const connections = new Connections({ pool, statementMs: PATIENCE_MS, log });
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
