// The composition root: builds the objects, passes them in, and closes them in reverse.

import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { AdmissionControl } from "../api/admission.ts";
import type { GroupedRoute } from "../api/route.ts";
import { routesOf } from "../api/routes.ts";
import { createServer } from "../api/server.ts";
import { Readiness } from "../api/shutdown.ts";
import { openTracing } from "../api/tracing/open.ts";
import { expireHolds } from "../approvals/expire.ts";
import { blockLateHolds } from "../approvals/freeze.ts";
import { eraseJoinKeys, HoldDeduplicator } from "../approvals/join.ts";
import { HoldNotifier } from "../approvals/notifier.ts";
import { HoldReader } from "../approvals/reader.ts";
import { recountVotes } from "../approvals/recount.ts";
import { Releases } from "../approvals/release.ts";
import { eraseDeadWaiters, RENEW_WAITING_SECONDS, renewWaiting } from "../approvals/waiters.ts";
import { WebhookSender } from "../approvals/webhooks/sender.ts";
import { CountersignError, messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Environment } from "../base/settings/load.ts";
import type { Settings } from "../base/settings/settings.ts";
import { serveConsole } from "../console/serve.ts";
import { Authenticator } from "../identity/authenticator.ts";
import { ensureFirstKeys, type FirstKeys } from "../identity/first-keys.ts";
import { Keys } from "../identity/keys.ts";
import { Rates } from "../identity/rates.ts";
import { Sessions } from "../identity/sessions.ts";
import { Budgets } from "../judge/budgets/store.ts";
import { openMemory } from "../memory/module.ts";
import { Subscriptions } from "../memory/subscribe/subscriptions.ts";
import { RENEW_SECONDS } from "../pipeline/claims.ts";
import { Idempotency } from "../pipeline/idempotency.ts";
import { applyRetention } from "../pipeline/retention.ts";
import { protocolOf } from "../protocols/protocols.ts";
import type { Database } from "../store/database.ts";
import { asStoreError } from "../store/failure.ts";
import { PeriodicJobs } from "../store/periodic-jobs.ts";
import { Upstream } from "../upstream/upstream.ts";
import { openInfrastructure, type RegisterCloser } from "./infrastructure.ts";
import { openJudging } from "./judging.ts";
import { openMcp } from "./mcp.ts";
import { openPeople } from "./people.ts";

export interface App {
  url: string;
  /** Host and port. */
  grpcAddress: string;
  /** Lets requests in flight finish first. */
  close(): Promise<void>;
}

export interface Hooks {
  /** The store of the settings, if it is already opening. The app closes it. @internal */
  database?: Promise<Database>;
  /** What `loadSettings` was given. With it, the profiles follow the settings file, and `OTEL_` turns on traces. */
  env?: Environment;
  /** Called as soon as a new store's keys are made, since the start may yet fail and they cannot be read again. */
  onFirstKeys?(keys: FirstKeys): void;
  /** Called before the server listens. */
  onServer?(server: Server, routes: GroupedRoute[]): unknown;
}

async function open(settings: Settings, log: Log, hooks: Hooks, own: RegisterCloser): Promise<Omit<App, "close">> {
  // Loaded while the store opens. A failure shows where it is awaited.
  const grpcModule = import("../api/grpc/server.ts");
  grpcModule.catch(() => {});
  const infrastructure = await openInfrastructure(settings, log, own, hooks.database);
  const tracing = await openTracing(hooks.env, log);
  if (tracing) own(tracing);
  const judging = await openJudging(infrastructure, own, hooks.env);
  const { database, db, clock, bus, ledger, availability } = infrastructure;
  const firstKeys = await ensureFirstKeys(ledger, settings, log);
  if (firstKeys) hooks.onFirstKeys?.(firstKeys);
  const authenticator = new Authenticator(
    db,
    bus,
    infrastructure,
    settings.rate_limit && new Rates(settings.rate_limit, bus),
  );
  const notifier = new HoldNotifier(bus);
  const upstream = own(new Upstream(infrastructure));
  const memory = own(await openMemory({ ...infrastructure, upstream }));
  const subscriptions = own(await Subscriptions.open({ ...infrastructure, ...judging, authenticator, memory }));
  const mcpProxy = await openMcp({ ...infrastructure, ...judging }, own);
  const onRevoked = (tenant: string, keyIds: string[]) => recountVotes({ db, ledger, notifier }, tenant, keyIds);
  let url = "";
  const deps = {
    ...infrastructure,
    ...judging,
    tracing,
    authenticator,
    notifier,
    keys: new Keys({ db, ledger, authenticator, settings, onRevoked }),
    budgets: new Budgets(ledger),
    sessions: new Sessions({ ledger, clock, authenticator, onRevoked }),
    deduplicator: new HoldDeduplicator(ledger),
    holdReader: new HoldReader(db, notifier),
    releases: new Releases({ ...infrastructure, ...judging, notifier, protocolOf }),
    protocolOf,
    idempotency: new Idempotency(db, clock),
    upstream,
    admission: new AdmissionControl(settings.limits, database.pacer),
    readiness: new Readiness(settings.shutdown),
    memory,
    subscriptions,
    mcpProxy,
    publicUrl: () => settings.public_url?.replace(/\/+$/, "") ?? url,
  };

  const jobs = own(new PeriodicJobs(log));
  jobs.every(RENEW_SECONDS, "renew idempotency keys", () => deps.idempotency.renew());
  jobs.every(1, "read the database's clock", () => clock.sync());
  jobs.every(1, "expire holds", () => expireHolds(database, notifier));
  jobs.every(1, "apply freezes to holds", () => blockLateHolds(deps));
  jobs.every(1, "erase join keys", () => eraseJoinKeys(db));
  jobs.every(RENEW_WAITING_SECONDS, "show that callers wait", () => renewWaiting(db, notifier));
  jobs.every(60, "erase dead waiters", () => eraseDeadWaiters(db));
  jobs.every(1, "store what was observed", () => judging.observer.flush());
  jobs.every(2, "reread the keys that observe", () => authenticator.rereadObserving());
  jobs.every(0.25, "see whether the database is back", async () => availability.away && availability.probe());
  const { poll_seconds } = settings.rules;
  if (poll_seconds > 0) jobs.every(poll_seconds, "reload profiles", () => judging.profiles.reload());
  jobs.every(60, "apply retention", () => applyRetention(database, settings.retention));
  const { slackPoster, ...people } = await openPeople(deps, own);
  const senders = settings.webhooks.map((webhook) => own(new WebhookSender(deps, webhook)));
  const webhooks = slackPoster ? [...senders, slackPoster] : senders;
  for (const webhook of webhooks) await webhook.open();

  const routes = routesOf({ ...deps, ...people, webhooks });
  const server = own(createServer(deps, routes));
  await hooks.onServer?.(server.server, routes);
  serveConsole(server);
  const grpc = own(await (await grpcModule).listenGrpc(deps));
  // Streams end first, or the listeners would wait for them.
  own(subscriptions);
  own({ close: () => mcpProxy?.drain() });
  own({ close: () => notifier.drain() });
  const { host, port } = settings;
  await server.listen({ host, port, backlog: 8192 }).catch((error: unknown) => {
    const message = `Cannot listen on ${host} port ${port} (COUNTERSIGN_HOST, COUNTERSIGN_PORT): ${messageOf(error)}`;
    throw new CountersignError("invalid_setting", message);
  });
  url = `${settings.tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${(server.server.address() as AddressInfo).port}`;
  for (const webhook of webhooks) webhook.start();
  own(deps.readiness);
  own({ close: grpc.retire });
  return { url, grpcAddress: grpc.address };
}

export async function startApp(settings: Settings, log: Log, hooks: Hooks = {}): Promise<App> {
  const owned: { close(): unknown }[] = [];
  let closing: Promise<void> | undefined;
  const closeAll = async (): Promise<void> => {
    for (const thing of owned.toReversed()) await thing.close();
  };
  try {
    const app = await open(settings, log, hooks, (thing) => {
      owned.push(thing);
      return thing;
    });
    return { ...app, close: () => (closing ??= closeAll()) };
  } catch (error) {
    await closeAll();
    const cause = asStoreError(error)?.cause;
    if (!cause) throw error;
    throw new CountersignError("store_unavailable", `The database failed during start-up: ${messageOf(cause)}`);
  }
}
