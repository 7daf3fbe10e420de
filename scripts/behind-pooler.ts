// Runs a command with PgBouncer, in transaction mode, between it and the server at TEST_POSTGRES_URL.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { startPooler } from "../test/store/servers.ts";

const [command, ...args] = process.argv.slice(2);
const direct = process.env.TEST_POSTGRES_URL;
if (!command || !direct) throw new Error("Set TEST_POSTGRES_URL, and name a command.");

// Handing out the sessions in turn shows up whatever rests on getting the same one again.
const pooler = await startPooler("pgbouncer", direct, { max_client_conn: 500, server_round_robin: 1 });
const env = { ...process.env, TEST_POSTGRES_URL: pooler.url, TEST_DIRECT_POSTGRES_URL: direct };
const [code] = await once(spawn(command, args, { env, stdio: "inherit" }), "exit").finally(pooler.stop);
process.exitCode = code ?? 1;
