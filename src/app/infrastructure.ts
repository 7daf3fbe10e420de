// What every other part stands on: the store, the bus, the signing key and the ledger.

import type { Log } from "../base/log.ts";
import type { Meters } from "../base/meters.ts";
import type { Sandbox } from "../base/sandbox/sandbox.ts";
import type { Settings } from "../base/settings/settings.ts";
import { openSandbox } from "../judge/sandbox.ts";
import type { JudgeTasks } from "../judge/worker.ts";
import { PublicKeys } from "../receipts/jwks.ts";
import { Ledger } from "../receipts/ledger.ts";
import { Signer } from "../receipts/signer.ts";
import { Availability } from "../store/availability.ts";
import { type Bus, openBus } from "../store/bus.ts";
import { Clock } from "../store/clock.ts";
import { type Database, type Db, deploymentId, openDatabase } from "../store/database.ts";

/** Registers a thing to be closed with the app, and gives it back. */
export type RegisterCloser = <T extends { close(): unknown }>(thing: T) => T;

export interface Infrastructure {
  settings: Settings;
  log: Log;
  sandbox: Sandbox<JudgeTasks>;
  database: Database;
  db: Db;
  availability: Availability;
  clock: Clock;
  bus: Bus;
  signer: Signer;
  publicKeys: PublicKeys;
  ledger: Ledger;
  meters: Meters;
}

export async function openInfrastructure(
  settings: Settings,
  log: Log,
  own: RegisterCloser,
  early?: Promise<Database>,
): Promise<Infrastructure> {
  // First, so that its thread starts while the store opens.
  const sandbox = own(openSandbox(settings.limits, log));
  const opening = (early ?? openDatabase({ url: settings.database_url, dataDir: settings.data_dir, log })).then(own);
  // Its library is slow to load, and the store gives it the time.
  const [database, { Meters }] = await Promise.all([opening, import("../base/meters.ts")]);
  const bus = own(await openBus({ url: settings.redis_url, namespace: await deploymentId(database), log }));
  const signer = await Signer.open(settings);
  const publicKeys = new PublicKeys(database.db, bus, settings.distrusted_signing_keys);
  await publicKeys.publish(signer);
  const ledger = own(new Ledger(database, signer, settings.limits.pending_commits));
  const clock = await Clock.open(database.db);
  return {
    settings,
    log,
    sandbox,
    database,
    db: database.db,
    availability: new Availability(database.db),
    clock,
    bus,
    signer,
    publicKeys,
    ledger,
    meters: new Meters(),
  };
}
