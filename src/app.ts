// The composition root: builds the objects, passes them in, and closes them in reverse.

import type { AddressInfo } from "node:net";
import { Changes } from "./approvals/changes.ts";
import { expireHolds } from "./approvals/expire.ts";
import { Queue } from "./approvals/queue.ts";
import { Releases } from "./approvals/release.ts";
import { WebhookSender } from "./approvals/webhooks/sender.ts";
import { invalidFile } from "./config/file.ts";
import type { Settings } from "./config/settings.ts";
import { serveConsole } from "./console/serve.ts";
import { Contracts } from "./contract/contracts.ts";
import { SchemaChecker } from "./contract/schema/checker.ts";
import { CountersignError, messageOf } from "./errors.ts";
import { routesOf } from "./http/routes.ts";
import { createServer } from "./http/server.ts";
import { Authenticator } from "./identity/authenticator.ts";
import { DEFAULT_TENANT } from "./identity/caller.ts";
import { Collections } from "./identity/collections.ts";
import { ensureFirstKeys, type FirstKeys } from "./identity/first-keys.ts";
import { Keys } from "./identity/keys.ts";
import { Judge } from "./judge/judge.ts";
import { openSandbox } from "./judge/sandbox.ts";
import { Shadow } from "./judge/shadow.ts";
import type { Log } from "./log.ts";
import { openMemory } from "./memory/module.ts";
import { Decisions } from "./outcomes/decisions.ts";
import { Policies } from "./outcomes/policies.ts";
import { Tally } from "./outcomes/tally.ts";
import { RENEW_SECONDS } from "./pipeline/claims.ts";
import { Idempotency } from "./pipeline/idempotency.ts";
import { applyRetention } from "./pipeline/retention.ts";
import { Rules } from "./policy/rules.ts";
import { BundleSource } from "./policy/source.ts";
import { recordBundle } from "./receipts/bundles.ts";
import { PublicKeys } from "./receipts/jwks.ts";
import { Ledger } from "./receipts/ledger.ts";
import { Signer } from "./receipts/signer.ts";
import { openBus } from "./store/bus.ts";
import { Chores } from "./store/chores.ts";
import { openDatabase } from "./store/database.ts";
import { Upstream } from "./upstream/upstream.ts";

export interface App {
  url: string;
  /** Lets requests in flight finish first. */
  close(): Promise<void>;
}

export interface Hooks {
  /** Called as soon as a new store's keys are made, since the start may yet fail and they cannot be read again. */
  onFirstKeys?(keys: FirstKeys): void;
}

/** Registers a thing to be closed with the app, and gives it back. */
type Own = <T extends { close(): unknown }>(thing: T) => T;

async function openGround(settings: Settings, log: Log, own: Own) {
  // First, so that its thread starts while the store opens.
  const sandbox = own(openSandbox(settings.limits, log));
  const database = own(await openDatabase({ url: settings.database_url, dataDir: settings.data_dir, log }));
  const bus = own(await openBus({ url: settings.redis_url, log }));
  const signer = await Signer.open(settings);
  const publicKeys = new PublicKeys(database.db, bus);
  await publicKeys.publish(signer);
  const ledger = own(new Ledger(database, signer, settings.limits.pending_commits));
  return { settings, log, sandbox, database, db: database.db, bus, signer, publicKeys, ledger };
}

async function openJudging(ground: Awaited<ReturnType<typeof openGround>>, own: Own) {
  const { settings, log, sandbox, db, bus, ledger } = ground;
  const bundles = own(
    await BundleSource.open({
      settings: settings.rules,
      log,
      beforeUse: (bundle, role) => recordBundle(ledger, DEFAULT_TENANT, bundle, role),
    }),
  );
  const schemas = new SchemaChecker(sandbox);
  const contracts = new Contracts(schemas, settings);
  const faults = await contracts.profileFaults();
  if (faults.length > 0) throw invalidFile(faults, () => "settings");

  const shadowSandbox = bundles.shadow ? own(openSandbox(settings.limits, log)) : sandbox;
  const shadow = new Shadow({ bundles, rules: new Rules(shadowSandbox), log });
  const evidence = {
    collections: new Collections(db, bus),
    policies: new Policies(db, bus),
    tally: new Tally(db, bus),
  };
  const judge = new Judge({
    ...evidence,
    schemas,
    rules: new Rules(sandbox),
    bundles,
    shadow,
    limits: settings.limits,
  });
  return { ...evidence, bundles, contracts, shadow, judge, decisions: new Decisions({ db, bus, ...evidence }) };
}

async function open(settings: Settings, log: Log, hooks: Hooks, own: Own): Promise<Omit<App, "close">> {
  const ground = await openGround(settings, log, own);
  const judging = await openJudging(ground, own);
  const { database, db, bus, ledger } = ground;
  const firstKeys = await ensureFirstKeys(ledger, settings.admin_key);
  if (firstKeys) hooks.onFirstKeys?.(firstKeys);
  const authenticator = new Authenticator(db, bus);
  const changes = new Changes(bus);
  const upstream = own(new Upstream({ settings, log }));
  let url = "";
  const parts = {
    ...ground,
    ...judging,
    authenticator,
    changes,
    keys: new Keys({ db, ledger, authenticator, profiles: Object.keys(settings.profiles) }),
    queue: new Queue(db, changes),
    releases: new Releases({ ...ground, ...judging, changes }),
    idempotency: new Idempotency(db),
    upstream,
    memory: own(await openMemory({ ...ground, upstream })),
    publicUrl: () => settings.public_url?.replace(/\/+$/, "") ?? url,
  };

  const chores = own(new Chores(log));
  chores.every(RENEW_SECONDS, "renew idempotency keys", () => parts.idempotency.renew());
  chores.every(1, "expire holds", () => expireHolds(database, changes));
  chores.every(60, "apply retention", () => applyRetention(db, settings.retention));
  const webhooks = settings.webhooks.map((webhook) => own(new WebhookSender(parts, webhook)));
  for (const webhook of webhooks) await webhook.open();

  const server = own(createServer(parts, routesOf(parts)));
  serveConsole(server);
  own({ close: () => changes.drain() });
  const { host, port } = settings;
  await server.listen({ host, port, backlog: 8192 }).catch((error: unknown) => {
    const message = `Cannot listen on ${host} port ${port} (COUNTERSIGN_HOST, COUNTERSIGN_PORT): ${messageOf(error)}`;
    throw new CountersignError("invalid_setting", message);
  });
  url = `${settings.tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${(server.server.address() as AddressInfo).port}`;
  for (const webhook of webhooks) webhook.start();
  return { url };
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
    throw error;
  }
}
