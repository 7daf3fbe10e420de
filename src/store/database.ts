// Opens the store. The embedded one speaks PostgreSQL's protocol too, so one driver serves both.

import { drizzle, type NodePgClient, type NodePgDatabase } from "drizzle-orm/node-postgres";
import { CountersignError, messageOf } from "../base/errors.ts";
import { newId } from "../base/ids.ts";
import type { Log } from "../base/log.ts";
import type { Pacer } from "../base/pacer.ts";
import { Connections, type SqlSession } from "./connections.ts";
import { openEmbedded } from "./embedded/open.ts";
import { migrate, readMigrations } from "./migrate.ts";
import { deployment } from "./schema/identity.ts";
import { exclusively } from "./sql.ts";
import { databaseAddress } from "./tls.ts";

/** The whole database, or one transaction. */
export type Db = Omit<NodePgDatabase, "transaction"> & { $client: SqlSession };

export interface Database {
  db: Db;
  /** Large reads wait for it. The process has one, so other large work shares it. */
  pacer: Pacer;
  /** `work` must use `tx` alone: the embedded store has one connection, so `db` would wait for `work` to end. */
  transaction<T>(work: (tx: Db) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

export interface DatabaseOptions {
  /** PostgreSQL. Without it, the embedded store in `dataDir`. */
  url?: string | undefined;
  dataDir: string;
  log: Log;
}

const dbOn = (session: SqlSession): Db => drizzle({ client: session as NodePgClient });

interface Store {
  connections: Connections;
  close(): Promise<void>;
}

function openPostgres(url: string, log: Log): Store {
  const address = databaseAddress(url);
  const pool = {
    ...address.pool,
    pipeline: true,
    fallback_application_name: "countersign",
    max: 10,
    connectionTimeoutMillis: 3000,
    idleTimeoutMillis: 60_000,
    keepAlive: true,
  };
  const connections = new Connections({ ...address, pool, statementMs: 4000, log });
  return { connections, close: () => connections.close() };
}

type Visit<T> = (tx: SqlSession, pooled: boolean) => Promise<T>;

/** `first` runs in a transaction with no time limit. If it fails, the store is closed again. */
async function openStore<T>({ url, dataDir, log }: DatabaseOptions, first: Visit<T>): Promise<Store & { result: T }> {
  let store: Store | undefined;
  try {
    store = url ? openPostgres(url, log) : await openEmbedded(dataDir, log);
    const { connections } = store;
    const result = await connections.transaction((tx) => first(tx, connections.pooled), { patient: true });
    return { ...store, result };
  } catch (error) {
    await store?.close();
    if (error instanceof CountersignError) throw error;
    const what = url ? "the database at DATABASE_URL" : `the store in ${dataDir}`;
    throw new CountersignError("store_unavailable", `Cannot open ${what}: ${messageOf(error)}`);
  }
}

/** One transaction on the store as it is, with no migration. For commands. */
export async function visitStore<T>(options: DatabaseOptions, work: Visit<T>): Promise<T> {
  const { result, close } = await openStore(options, work);
  await close();
  return result;
}

export async function openDatabase(options: DatabaseOptions): Promise<Database> {
  const { connections, close } = await openStore(options, (tx) => migrate(tx, readMigrations()));
  let closing: Promise<void> | undefined;
  return {
    db: dbOn(connections),
    pacer: connections.pacer,
    transaction: (work) => connections.transaction((session) => work(dbOn(session))),
    close: () => (closing ??= close()),
  };
}

/** The same on every replica of one store, and different for every store. */
export function deploymentId(database: Database): Promise<string> {
  return database.transaction(async (tx) => {
    await exclusively(tx, "deployment");
    const [known] = await tx.select().from(deployment);
    const id = known?.id ?? newId("store");
    if (!known) await tx.insert(deployment).values({ id });
    return id;
  });
}
