// One scrape. The operator's tenant sees the whole process in totals; any other tenant sees its own figures alone.

import { and, count, eq, isNull, sql } from "drizzle-orm";
import { Counter, Gauge, Registry } from "prom-client";
import type { WebhookSender } from "../approvals/webhooks/sender.ts";
import type { Meters } from "../base/meters.ts";
import { VERSION } from "../base/package.ts";
import type { ProfileSource } from "../contract/profile-source.ts";
import { DEFAULT_TENANT } from "../identity/caller.ts";
import type { Shadow } from "../judge/shadow.ts";
import type { BundleSource } from "../policy/source.ts";
import type { Availability } from "../store/availability.ts";
import type { Bus } from "../store/bus.ts";
import type { Db } from "../store/database.ts";
import { holds } from "../store/schema/approvals.ts";

export interface ScrapeDeps {
  db: Db;
  availability: Availability;
  bus: Bus;
  meters: Meters;
  bundles: BundleSource;
  profiles: ProfileSource;
  shadow: Shadow;
  webhooks: Pick<WebhookSender, "tenant" | "backlog">[];
  ledger: { pending: number };
  sandbox: { pending: number };
  admission: { requests: number; held: number; capacity: number };
  subscriptions: { size: number };
  settings: { redis_url?: string };
}

type Sample = [labels: Record<string, string>, value: number];
/** A name that ends in `_total` is a counter. */
type Add = (name: string, help: string, samples: Sample[] | number) => void;

const by = (label: string, values: Record<string, number>): Sample[] =>
  Object.entries(values).map(([name, value]) => [{ [label]: name }, value]);

interface Stored {
  live: { status: string; count: number; age: number }[];
  backlog: number;
}

/** `tenant` is undefined for all of them. */
async function readStore({ db, webhooks }: ScrapeDeps, tenant: string | undefined): Promise<Stored> {
  const age = sql`extract(epoch from now() - min(${holds.created_at}))`.mapWith(Number);
  const live = await db
    .select({ status: holds.status, count: count(), age })
    .from(holds)
    .where(and(isNull(holds.finished_at), tenant === undefined ? undefined : eq(holds.tenant, tenant)))
    .groupBy(holds.status);
  let backlog = 0;
  for (const webhook of webhooks)
    if (tenant === undefined || webhook.tenant === tenant) backlog += await webhook.backlog();
  return { live, backlog };
}

function addStored(add: Add, { live, backlog }: Stored): void {
  const each = (field: "count" | "age"): Sample[] =>
    ["pending", "approved"].map((status) => [{ status }, live.find((row) => row.status === status)?.[field] ?? 0]);
  add("countersign_holds", "Live holds in the store.", each("count"));
  add("countersign_oldest_hold_age_seconds", "Age of the oldest live hold in the store.", each("age"));
  add("countersign_webhook_backlog", "Deliveries in the store that no receiver has accepted yet.", backlog);
}

function addRules(add: Add, { bundles, profiles, shadow }: ScrapeDeps): void {
  const { in_use, error: refusal } = profiles.status();
  const stale = refusal !== null || Object.values(in_use).some(({ bundle }) => bundle?.error);
  add("countersign_profiles_stale", "1 while the settings file or a profile's own bundle is refused.", Number(stale));
  const slots = Object.entries(bundles.status()).flatMap(([role, slot]) => (slot ? [{ role, ...slot }] : []));
  const each = (value: (slot: (typeof slots)[number]) => number): Sample[] =>
    slots.map((slot) => [{ role: slot.role }, value(slot)]);
  const inUse = slots.map(({ role, digest, revision }): Sample => [{ role, digest, revision: revision ?? "" }, 1]);
  add("countersign_bundle_info", "The bundles in use.", inUse);
  add(
    "countersign_bundle_load_failures_total",
    "Failed checks for a new bundle.",
    each(({ failures }) => failures),
  );
  add(
    "countersign_bundle_stale",
    "1 while the latest check has failed.",
    each(({ error }) => Number(error !== null)),
  );
  if (!bundles.shadow) return;
  const { compared, skipped, differences } = shadow.report;
  add("countersign_shadow_calls_total", "Calls given to the shadow bundle.", by("result", { compared, skipped }));
  add("countersign_shadow_differences_total", "Calls that it judged otherwise.", by("change", differences));
}

function addProcess(add: Add, { ledger, sandbox, admission, subscriptions, bus, settings }: ScrapeDeps): void {
  const depths = { requests: admission.requests, checks: sandbox.pending, commits: ledger.pending };
  add("countersign_queue_depth", "Work in flight or waiting.", by("queue", depths));
  add(
    "countersign_in_flight_ratio",
    "The part of limits.in_flight_mb that is taken.",
    admission.held / admission.capacity,
  );
  add("countersign_subscriptions", "Open subscriptions, over SSE and gRPC.", subscriptions.size);
  if (settings.redis_url) add("countersign_redis_up", "1 while Redis answers.", Number(bus.redis !== undefined));
  add("countersign_build_info", "The release.", [[{ version: VERSION }, 1]]);
  const { user, system } = process.cpuUsage();
  const { rss, heapUsed } = process.memoryUsage();
  add("process_cpu_seconds_total", "User and system CPU time.", (user + system) / 1e6);
  add("process_resident_memory_bytes", "Resident memory.", rss);
  add("process_start_time_seconds", "When the process started.", Math.round(performance.timeOrigin / 1000));
  add("nodejs_heap_size_used_bytes", "Heap in use on the main thread.", heapUsed);
}

/** In the Prometheus text format. */
export async function scrape(deps: ScrapeDeps, tenant: string): Promise<string> {
  const registry = new Registry();
  const add: Add = (name, help, given) => {
    const samples: Sample[] = typeof given === "number" ? [[{}, given]] : given;
    const options = { name, help, labelNames: Object.keys(samples[0]?.[0] ?? {}), registers: [registry] };
    if (samples.length === 0) return;
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    for (const [labels, value] of samples) metric.inc(labels, value);
  };
  const operator = tenant === DEFAULT_TENANT;
  const scope = operator ? undefined : tenant;
  add("countersign_verdicts_total", "Calls with a committed receipt.", by("verdict", deps.meters.verdicts(scope)));
  const stored = await deps.availability.unlessAway<Stored | undefined>(
    () => readStore(deps, scope),
    () => undefined,
  );
  if (stored) addStored(add, stored);
  if (!operator) return registry.metrics();
  add("countersign_database_up", "1 while the database answers.", Number(stored !== undefined));
  addRules(add, deps);
  addProcess(add, deps);
  return Registry.merge([registry, deps.meters.registry]).metrics();
}
