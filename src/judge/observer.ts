// Under `mode: observe` no failure of judging may reach the client. It is counted instead.

import { CountersignError, describeIssues } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Meters } from "../base/meters.ts";
import type { Profile } from "../base/settings/profiles.ts";
import { shortened } from "../base/text.ts";
import { type Caller, type NamedProfile, observingProfile } from "../identity/caller.ts";
import type { SeenDefinition } from "../receipts/inventory/shapes.ts";
import { InventoryWriter } from "../receipts/inventory/writer.ts";
import type { Availability, UnlessAway } from "../store/availability.ts";
import type { Db } from "../store/database.ts";
import { asStoreError } from "../store/failure.ts";

/** Of the requests and replies that are judged after they have been answered. */
const MAX_BEHIND_BYTES = 64 * 1024 * 1024;
const LEAST_BYTES = 64 * 1024;
const MAX_MESSAGE = 500;

/** One request of a key whose profile observes. */
export interface Observation {
  profile: NamedProfile;
  unlessAway: UnlessAway;
  /** `read` gives the definitions in `list`, which never changes. */
  sawTools(list: object, read: () => SeenDefinition[]): void;
  countUnjudged(cause: unknown): void;
  /** Gives what `judge` gives, or counts why it could not. It rejects only if the caller has lost its access. */
  attempt<T>(judge: () => Promise<T>): Promise<T | undefined>;
  /** As `attempt`, once the reply has left. `bytes` is how much text `judge` keeps until then. */
  attemptLater(bytes: number, judge: () => Promise<unknown>): void;
}

interface Deps {
  settings: { profiles: Record<string, Profile> };
  db: Db;
  availability: Availability;
  meters: Meters;
  log: Log;
}

const deniesAccess = (error: unknown): boolean =>
  error instanceof CountersignError && (error.status === 401 || error.status === 403);

export class Observer {
  readonly #deps: Deps;
  readonly #inventory: InventoryWriter;
  readonly #behind = new Set<Promise<unknown>>();
  #bytesBehind = 0;

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#inventory = new InventoryWriter(deps.db);
  }

  /** Undefined unless the caller's profile observes. */
  begin(caller: Caller): Observation | undefined {
    const profile = observingProfile(this.#deps.settings.profiles, caller.profile);
    if (!profile) return undefined;
    const { unlessAway } = this.#deps.availability;
    const owner = { tenant: caller.tenant, profile: profile.name };
    const countUnjudged = (cause: unknown): undefined => void this.#count(owner, cause);
    const attempt: Observation["attempt"] = (judge) =>
      unlessAway(judge, () => {
        throw new CountersignError("store_unavailable", "The database was away.");
      }).catch((error: unknown) => (deniesAccess(error) ? Promise.reject(error) : countUnjudged(error)));
    return {
      profile,
      unlessAway,
      sawTools: (list, read) => this.#inventory.addTools(owner, list, read),
      countUnjudged,
      attempt,
      attemptLater: (bytes, judge) => void this.#later(bytes, () => attempt(judge)).catch(countUnjudged),
    };
  }

  /** Call it every second. */
  flush(): Promise<void> {
    return this.#inventory.flush();
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#behind);
    await this.#deps.availability.unlessAway(
      () => this.flush(),
      () => {},
    );
  }

  async #later(bytes: number, work: () => Promise<unknown>): Promise<void> {
    if (this.#bytesBehind > MAX_BEHIND_BYTES) {
      throw new CountersignError("overloaded", "Too many observed requests were waiting to be judged.");
    }
    const weight = Math.max(bytes, LEAST_BYTES);
    const working = new Promise(setImmediate).then(work);
    this.#behind.add(working);
    this.#bytesBehind += weight;
    await working.finally(() => {
      this.#behind.delete(working);
      this.#bytesBehind -= weight;
    });
  }

  #count(owner: { tenant: string; profile: string }, err: unknown): void {
    const { meters, log } = this.#deps;
    const known = err instanceof CountersignError ? err : undefined;
    if (!known) log.error({ err }, "an observed request could not be judged");
    const error = known ?? asStoreError(err) ?? new CountersignError("internal_error", "See the gateway's log.");
    const message = error.details ? describeIssues(error.details) : error.message;
    meters.unjudged(error.code);
    this.#inventory.addUnjudged(owner, error.code, shortened(message, MAX_MESSAGE));
  }
}
