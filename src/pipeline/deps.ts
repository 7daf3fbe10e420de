// The objects that the pipeline works with. `app/` builds them.

import type { HoldDeduplicator } from "../approvals/join.ts";
import type { HoldNotifier } from "../approvals/notifier.ts";
import type { HoldReader } from "../approvals/reader.ts";
import type { Releases } from "../approvals/release.ts";
import type { Log } from "../base/log.ts";
import type { Meters } from "../base/meters.ts";
import type { ProtocolLookup } from "../base/protocol.ts";
import type { Settings } from "../base/settings/settings.ts";
import type { Contracts } from "../contract/contracts.ts";
import type { Collections } from "../identity/collections.ts";
import type { Freezes } from "../identity/freezes.ts";
import type { Budgets } from "../judge/budgets/store.ts";
import type { Judge } from "../judge/judge.ts";
import type { Observer } from "../judge/observer.ts";
import type { MemoryModule } from "../memory/module.ts";
import type { Ledger } from "../receipts/ledger.ts";
import type { Signer } from "../receipts/signer.ts";
import type { Clock } from "../store/clock.ts";
import type { Db } from "../store/database.ts";
import type { Upstream } from "../upstream/upstream.ts";
import type { Idempotency } from "./idempotency.ts";

export interface PipelineDeps {
  settings: Settings;
  db: Db;
  clock: Clock;
  log: Log;
  meters: Meters;
  protocolOf: ProtocolLookup;
  contracts: Contracts;
  collections: Collections;
  idempotency: Idempotency;
  memory: MemoryModule;
  upstream: Upstream;
  freezes: Freezes;
  judge: Judge;
  observer: Observer;
  signer: Signer;
  ledger: Ledger;
  budgets: Budgets;
  deduplicator: HoldDeduplicator;
  notifier: HoldNotifier;
  holdReader: HoldReader;
  releases: Releases;
}
