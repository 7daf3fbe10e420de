// A pool of connections on which every wait ends, and a broken connection is never used again.

import pg, { type PoolClient, type PoolConfig, type QueryConfig, type QueryResult } from "pg";
import { FairSemaphore } from "../base/fair-semaphore.ts";
import type { Log } from "../base/log.ts";
import { Pacer } from "../base/pacer.ts";
import { StoreFailure, storeFailure } from "./failure.ts";
import { type SessionMode, setUpSession } from "./session.ts";
import { type DatabaseAddress, lacksTls, refusesTransport } from "./tls.ts";

/** The part of `pg` that drizzle calls. Failures are `StoreFailure`s. */
export interface SqlSession {
  query(statement: string | QueryConfig, values?: unknown[]): Promise<QueryResult>;
  /** Only in a transaction. Keeps its last statement back, and sends it together with the commit. */
  withCommit?(statement: QueryConfig): void;
  /** Only outside a transaction. Reads of much text take turns here, by tenant. */
  readonly largeReads?: FairSemaphore;
  readonly pacer?: Pacer;
}

export interface ConnectionOptions extends DatabaseAddress {
  /** Set where there can be no pooler. */
  ownSession?: boolean;
  /** How long a statement may take. */
  statementMs: number;
  log: Log;
}

/** Lets the server's own timeout come first, which keeps the connection. */
const GRACE_MS = 1000;
const MAX_WAITING = 10_000;
/** The connection is lost, the server is going down or its disk fails, or a failover has made it a standby. */
const SPOILED = /^(08|57P|58|XX|25006|25P03)/;

const cut = (client: PoolClient, reason: string): void => void client.connection.stream.destroy(new Error(reason));

/** A prepared statement would stay behind in one of a pooler's sessions. */
const unnamed = (statement: string | QueryConfig): string | QueryConfig =>
  typeof statement === "string" ? statement : { ...statement, name: undefined };

export class Connections implements SqlSession {
  readonly largeReads = new FairSemaphore({ total: 2, perLane: 1 });
  readonly pacer = new Pacer();
  readonly #pool: pg.Pool;
  readonly #statementMs: number;
  readonly #ownSession: boolean;
  readonly #pipelined: boolean;
  /** The values of `ssl` that may be tried, the preferred one first. */
  readonly #transports: PoolConfig["ssl"][];
  readonly #open = new Map<PoolClient, Promise<void>>();
  readonly #modes = new WeakMap<PoolClient, SessionMode>();
  #pooled = false;

  constructor({ pool, otherSsl, ownSession = false, statementMs, log }: ConnectionOptions) {
    this.#statementMs = statementMs;
    this.#ownSession = ownSession;
    this.#pipelined = pool.pipeline === true;
    this.#transports = otherSsl === undefined ? [pool.ssl] : [pool.ssl, otherSsl];
    this.#pool = new pg.Pool(pool);
    this.#pool.on("error", (error) => log.warn({ err: storeFailure(error) }, "lost an idle database connection"));
  }

  /** Whether the latest connection was to a pooler. */
  get pooled(): boolean {
    return this.#pooled;
  }

  query(statement: string | QueryConfig, values?: unknown[]): Promise<QueryResult> {
    return this.lend(async ({ query }, { pooled, begin }) => {
      if (!pooled) return query(statement, values);
      // Sent together, so they take one round trip. After a failure, the server answers the commit with a rollback.
      const steps = [query(begin), query(statement, values), query("commit")] as const;
      await Promise.allSettled(steps);
      return (await Promise.all(steps))[1];
    });
  }

  /** `work` has one connection to itself. A `patient` one is not cut off, however long a statement takes. */
  async lend<T>(work: (session: SqlSession, mode: SessionMode) => Promise<T>, { patient = false } = {}): Promise<T> {
    if (this.#pool.waitingCount >= MAX_WAITING) throw new StoreFailure("too many queries await a connection");
    const client = await this.#connect().catch((error) => Promise.reject(storeFailure(error)));
    let usable = true;
    let mode = this.#modes.get(client);
    const query: SqlSession["query"] = async (statement, values) => {
      if (!usable) throw new StoreFailure("the transaction has ended, or its connection is lost");
      const limit = this.#statementMs + GRACE_MS;
      const timer = patient ? undefined : setTimeout(cut, limit, client, `no answer in ${limit} ms`);
      try {
        return await client.query(mode?.pooled ? unnamed(statement) : statement, values);
      } catch (error) {
        const failure = storeFailure(error);
        if (failure.sqlState === undefined || SPOILED.test(failure.sqlState)) usable = false;
        throw failure;
      } finally {
        clearTimeout(timer);
      }
    };
    try {
      mode ??= await this.#setUp(client, query).catch((failure) => {
        usable = false;
        throw failure;
      });
      return await work({ query }, mode);
    } finally {
      client.release(!usable);
      usable = false;
    }
  }

  transaction<T>(work: (session: SqlSession) => Promise<T>, options?: { patient: boolean }): Promise<T> {
    return this.lend(async (session, { begin }) => {
      let result: T;
      let last: QueryConfig | undefined;
      let inserting: Promise<unknown> | undefined;
      try {
        await session.query(begin);
        const withCommit = (statement: QueryConfig): void => {
          last = statement;
        };
        result = await work({ query: session.query, withCommit });
        inserting = last && session.query(last);
        if (!this.#pipelined) await inserting;
      } catch (error) {
        // This fails only with the connection, which rolls back too.
        await session.query("rollback").catch(() => {});
        throw error;
      }
      // After an error that `work` caught, the server answers a commit with a rollback.
      const steps = [inserting, session.query("commit")] as const;
      await Promise.allSettled(steps);
      const [, { command }] = await Promise.all(steps);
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

  async #connect(): Promise<PoolClient> {
    const pool = this.#pool;
    if (pool.totalCount === 0) pool.options.ssl = this.#transports[0];
    const tried = pool.options.ssl;
    try {
      return await pool.connect();
    } catch (first) {
      const other = this.#transports.find((ssl) => ssl !== tried);
      if (other === undefined || !refusesTransport(first)) throw first;
      pool.options.ssl = other;
      return pool.connect().catch((second) => Promise.reject(lacksTls(second) ? first : second));
    }
  }

  async #setUp(client: PoolClient, query: SqlSession["query"]): Promise<SessionMode> {
    this.#watch(client);
    const announced = this.#ownSession ? undefined : (client as PoolClient & { processID: number }).processID;
    const mode = await setUpSession(query, announced, this.#statementMs);
    this.#modes.set(client, mode);
    this.#pooled = mode.pooled;
    return mode;
  }

  #watch(client: PoolClient): void {
    // The pool listens only while a client is idle. A busy one's error also fails its query.
    client.on("error", () => {});
    const ended = new Promise((resolve) => client.once("end", resolve)).then(() => void this.#open.delete(client));
    this.#open.set(client, ended);
  }
}
