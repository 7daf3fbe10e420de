// The settings that the store depends on, and how a connection gets them whatever the server's defaults.

import type { QueryResult } from "pg";

export interface SessionMode {
  /** Each transaction may run in another server session, which other clients use too. */
  pooled: boolean;
  /** Starts a transaction that has the settings. */
  begin: string;
}

/** `reset_val` is the operator's choice, and not what another client of a pooler has left in the session. */
const FACTS = `
  select pg_backend_pid() as pid,
    (select reset_val from pg_settings where name = 'synchronous_commit') as sync,
    (select 'lz4' = any(enumvals) from pg_settings where name = 'default_toast_compression') as lz4`;

/** `announced` is the process id that came at login. A pooler makes one up, since it has no one process to name. */
export async function setUpSession(
  query: (statement: string) => Promise<QueryResult>,
  announced: number | undefined,
  statementMs: number,
): Promise<SessionMode> {
  const [{ pid, sync, lz4 }] = (await query(FACTS)).rows;
  const settings = [
    `statement_timeout = ${statementMs}`,
    // The transaction of a replica that is cut off ends before the statements that wait for its locks time out.
    `idle_in_transaction_session_timeout = ${Math.round(statementMs * 0.75)}`,
    `synchronous_commit = '${sync === "off" ? "on" : sync}'`,
    "timezone = 'UTC'",
    "datestyle = 'ISO'",
    ...(lz4 ? ["default_toast_compression = 'lz4'"] : []),
  ];
  if (announced !== undefined && announced !== pid) {
    const local = settings.map((setting) => `set local ${setting}`);
    return { pooled: true, begin: ["begin isolation level read committed", ...local].join("; ") };
  }
  await query(
    [...settings, "default_transaction_isolation = 'read committed'"].map((each) => `set ${each}`).join("; "),
  );
  return { pooled: false, begin: "begin" };
}
