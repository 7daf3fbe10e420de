// The subscriptions of this replica, behind both transports.

import { sql } from "drizzle-orm";
import { CountersignError, notFound } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { type Caller, DEFAULT_TENANT } from "../../identity/caller.ts";
import type { Collections } from "../../identity/collections.ts";
import { batched } from "../../store/batch.ts";
import type { Bus } from "../../store/bus.ts";
import type { Db } from "../../store/database.ts";
import { asStoreError } from "../../store/failure.ts";
import { PeriodicJobs } from "../../store/periodic-jobs.ts";
import { subscriptionIds } from "../../store/schema/memory.ts";
import type { ExactScope } from "../memory.ts";
import { Coverage } from "./match/coverage.ts";
import { GREET_SECONDS, type PeerCommand, Peers } from "./peers.ts";
import type { Sink } from "./push-queue.ts";
import type { Filters } from "./shapes.ts";
import { checkFeed, Subscription, type SubscriptionDeps } from "./subscription.ts";

interface Deps extends Pick<SubscriptionDeps, "authenticator" | "memory"> {
  settings: Settings;
  db: Db;
  bus: Bus;
  collections: Collections;
  log: Log;
}

const SHUTDOWN_GRACE_MS = 1000;

const shuttingDown = (): CountersignError =>
  new CountersignError("overloaded", "The gateway is shutting down. Subscribe again.");

export class Subscriptions {
  readonly #deps: Deps & SubscriptionDeps;
  readonly #nextId: () => Promise<number>;
  readonly #periodic: PeriodicJobs;
  readonly #peers: Peers | undefined;
  readonly #byId = new Map<number, Subscription>();
  /** Streams by key, from the request to open one until it is gone. */
  readonly #counts = new Map<string, number>();
  #streams = 0;
  #closed = false;

  static async open(deps: Deps): Promise<Subscriptions> {
    const shared = deps.settings.redis_url ? await deps.collections.get(DEFAULT_TENANT, undefined) : undefined;
    return new Subscriptions(deps, shared?.id);
  }

  private constructor(deps: Deps, deployment: string | undefined) {
    this.#deps = { ...deps, coverage: new Coverage(), explain: (thrown) => this.#explain(thrown) };
    this.#nextId = batched<void, number>(async ({ length }) => {
      const { rows } = await deps.db.execute<{ id: string }>(
        sql`select nextval(${subscriptionIds.seqName}) as id from generate_series(1, ${length}::int)`,
      );
      return rows.map(({ id }) => Number(id));
    });
    this.#periodic = new PeriodicJobs(deps.log);
    this.#periodic.every(1, "end the subscriptions of revoked keys", () => this.#endRevoked());
    if (deployment === undefined) return;
    this.#peers = new Peers(deps.bus, deployment, (command, replied) => this.#execute(command, replied));
    this.#periodic.every(GREET_SECONDS, "greet other replicas", async () => this.#peers?.greet());
  }

  get size(): number {
    return this.#byId.size;
  }

  /** If it throws, the transport must end the stream. */
  async subscribe(caller: Caller, scope: ExactScope, filters: Filters, sink: Sink): Promise<Subscription> {
    const { memory, coverage } = this.#deps;
    this.#count(caller, sink);
    const memoryScope = { ...scope, all: scope.user_id === null && scope.agent_id === null };
    // Loaded now, so that the first feed is as quick as the rest.
    await coverage.prepare(await memory.indexes.open(memoryScope));
    const id = await this.#nextId();
    if (this.#closed) throw shuttingDown();
    const subscription = new Subscription(this.#deps, id, { caller, memoryScope, filters, sink });
    this.#byId.set(id, subscription);
    void sink.gone.then(() => {
      subscription.release();
      this.#byId.delete(id);
    });
    sink.open(id);
    return subscription;
  }

  /** Resolves when the text is taken, on whichever replica. Its pushes wait for `replied`. */
  async feed({ tenant, principal }: Caller, id: string, text: string, replied?: Promise<unknown>): Promise<void> {
    checkFeed(text, this.#deps.settings.limits);
    await this.#command(id, { tenant, principal, text }, replied);
  }

  unsubscribe({ tenant, principal }: Caller, id: string): Promise<void> {
    return this.#command(id, { tenant, principal });
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#peers?.close();
    const ending = [...this.#byId.values()].map((each) => each.end(shuttingDown(), SHUTDOWN_GRACE_MS));
    await Promise.all([...ending, this.#periodic.close()]);
  }

  #count({ key_id }: Caller, { gone }: Sink): void {
    const { subscriptions, subscriptions_per_key: perKey } = this.#deps.settings.limits;
    if ((this.#counts.get(key_id) ?? 0) >= perKey) {
      const message = `This key has ${perKey} subscriptions open (limits.subscriptions_per_key). Close one first.`;
      throw new CountersignError("rate_limited", message, { headers: { "retry-after": "1" } });
    }
    if (this.#streams >= subscriptions)
      throw new CountersignError("overloaded", `${subscriptions} subscriptions are open (limits.subscriptions).`);
    const add = (change: number): void => {
      const count = (this.#counts.get(key_id) ?? 0) + change;
      if (count === 0) this.#counts.delete(key_id);
      else this.#counts.set(key_id, count);
      this.#streams += change;
    };
    add(1);
    void gone.then(() => add(-1));
  }

  async #command(id: string, rest: Omit<PeerCommand, "id">, replied?: Promise<unknown>): Promise<void> {
    const command = { id: Number(id), ...rest };
    const possible = /^[1-9]\d{0,14}$/.test(id);
    if (possible && this.#execute(command, replied)) return;
    if (possible && !this.#byId.has(command.id) && (await this.#peers?.ask(command, replied))) return;
    throw notFound("subscription", id);
  }

  /** Another principal's subscription is as good as none. */
  #execute({ id, tenant, principal, text }: PeerCommand, replied?: Promise<unknown>): boolean {
    const found = this.#byId.get(id);
    if (!found?.isOpen || found.caller.tenant !== tenant || found.caller.principal !== principal) return false;
    if (text === undefined) found.close();
    else void found.feed(text, replied);
    return true;
  }

  async #endRevoked(): Promise<void> {
    const callers = new Map<string, Caller>();
    for (const { caller } of this.#byId.values()) callers.set(caller.key_id, caller);
    const revoked = new Map<string, CountersignError>();
    const check = (caller: Caller): Promise<unknown> =>
      this.#deps.authenticator.confirm(caller).catch((error: unknown) => {
        if (!(error instanceof CountersignError && error.code === "invalid_api_key")) throw error;
        revoked.set(caller.key_id, error);
      });
    await Promise.all([...callers.values()].map(check));
    for (const each of revoked.size > 0 ? this.#byId.values() : []) {
      const error = revoked.get(each.caller.key_id);
      if (error && !each.hasEnded) void each.end(error);
    }
  }

  #explain(thrown: unknown): CountersignError {
    const known = thrown instanceof CountersignError ? thrown : asStoreError(thrown);
    if (!known) this.#deps.log.error({ err: thrown }, "a subscription failed");
    return known ?? new CountersignError("internal_error", "The gateway failed.");
  }
}
