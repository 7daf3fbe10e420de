// A pool of connections on which every wait ends, and a broken connection is never used again.

import pg, { type PoolClient, type PoolConfig, type QueryConfig, type QueryResult } from "pg";
import type { Log } from "../base/log.ts";
import { StoreFailure, storeFailure } from "./failure.ts";

/** The part of `pg` that drizzle calls. Failures are `StoreFailure`s. */
export interface SqlSession {
  query(statement: string | QueryConfig, values?: unknown[]): Promise<QueryResult>;
}

export interface ConnectionOptions {
  pool: PoolConfig;
  /** How long a statement may take. */
  statementMs: number;
  log: Log;
}

/** Lets the server's own timeout come first, which keeps the connection. */
const GRACE_MS = 1000;
const MAX_WAITING = 10_000;
/** The connection is lost, the server is going down or its disk fails, or a failover has made it a standby. */
const SPOILED = /^(08|57P|58|XX|25006|25P03)/;

/** Whatever the server's defaults. A `synchronous_commit` other than `off` is the operator's choice, and stays. */
const sessionSettings = (statementMs: number): string => `
  set statement_timeout = ${statementMs};
  set idle_in_transaction_session_timeout = ${statementMs * 2};
  set default_transaction_isolation = 'read committed';
  set timezone = 'UTC';
  set datestyle = 'ISO';
  select set_config(name, 'lz4', false) from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals);
  select set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)`;

const cut = (client: PoolClient, reason: string): void => void client.connection.stream.destroy(new Error(reason));

export class Connections implements SqlSession {
  readonly #pool: pg.Pool;
  readonly #statementMs: number;
  readonly #open = new Map<PoolClient, Promise<void>>();

  constructor({ pool, statementMs, log }: ConnectionOptions) {
    this.#statementMs = statementMs;
    this.#pool = new pg.Pool(pool);
    this.#pool.on("error", (error) => log.warn({ err: storeFailure(error) }, "lost an idle database connection"));
  }

  query(statement: string | QueryConfig, values?: unknown[]): Promise<QueryResult> {
    return this.lend((session) => session.query(statement, values));
  }

  /** `work` has one connection to itself. A `patient` one is not cut off, however long a statement takes. */
  async lend<T>(work: (session: SqlSession) => Promise<T>, { patient = false } = {}): Promise<T> {
    if (this.#pool.waitingCount >= MAX_WAITING) throw new StoreFailure("too many queries await a connection");
    const client = await this.#pool.connect().catch((error) => Promise.reject(storeFailure(error)));
    let usable = true;
    const query: SqlSession["query"] = async (statement, values) => {
      if (!usable) throw new StoreFailure("the transaction has ended, or its connection is lost");
      const limit = this.#statementMs + GRACE_MS;
      const timer = patient ? undefined : setTimeout(cut, limit, client, `no answer in ${limit} ms`);
      try {
        return await client.query(statement, values);
      } catch (error) {
        const failure = storeFailure(error);
        if (failure.sqlState === undefined || SPOILED.test(failure.sqlState)) usable = false;
        throw failure;
      } finally {
        clearTimeout(timer);
      }
    };
    try {
      if (!this.#open.has(client)) {
        this.#watch(client);
        await query(sessionSettings(this.#statementMs)).catch((failure) => {
          usable = false;
          throw failure;
        });
      }
      return await work({ query });
    } finally {
      client.release(!usable);
      usable = false;
    }
  }

  transaction<T>(work: (session: SqlSession) => Promise<T>, options?: { patient: boolean }): Promise<T> {
    return this.lend(async (session) => {
      await session.query("begin");
      let result: T;
      try {
        result = await work(session);
      } catch (error) {
        // This fails only with the connection, which rolls back too.
        await session.query("rollback").catch(() => {});
        throw error;
      }
      // After an error that `work` caught, the server answers a commit with a rollback.
      const { command } = await session.query("commit");
      if (command !== "COMMIT") throw new StoreFailure("a statement failed, so the transaction was rolled back");
      return result;
    }, options);
  }

  async close(): Promise<void> {
    const cutAll = (): void => this.#open.forEach((_ended, client) => void cut(client, "the store is closing"));
    const timer = setTimeout(cutAll, this.#statementMs);
    await this.#pool.end();
    await Promise.all(this.#open.values());
    clearTimeout(timer);
  }

  #watch(client: PoolClient): void {
    // The pool listens only while a client is idle. A busy one's error also fails its query.
    client.on("error", () => {});
    const ended = new Promise((resolve) => client.once("end", resolve)).then(() => void this.#open.delete(client));
    this.#open.set(client, ended);
  }
}
