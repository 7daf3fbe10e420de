// The bundles in use: the active one, an optional shadow and the profiles' own, reloaded without a restart.

import type { Static } from "@sinclair/typebox";
import { CountersignError } from "../base/errors.ts";
import { Closed, Nullable } from "../base/json/shape.ts";
import type { Log } from "../base/log.ts";
import type { RuleSettings } from "../base/settings/bundle.ts";
import { type Profile, usesGuard } from "../base/settings/profiles.ts";
import { invalidBundle } from "./archive.ts";
import type { Bundle } from "./bundle.ts";
import { isUrl } from "./fetch.ts";
import { DEFAULT_BUNDLE } from "./shipped.ts";
import { readVerificationKey } from "./signature.ts";
import { type BundleRole, BundleWatcher, type WatcherOptions, WatcherStatus } from "./watcher.ts";

export const BundleStatus = Closed({ active: WatcherStatus, shadow: Nullable(WatcherStatus) });
export type BundleStatus = Static<typeof BundleStatus>;

export interface BundleSourceOptions {
  settings: RuleSettings;
  log: Log;
  /** Stores the bundle. It is not used until this succeeds. `owner` is the profile whose own bundle it replaces. */
  beforeUse(bundle: Bundle, role: BundleRole, owner?: [name: string, profile: Profile]): Promise<void>;
}

/** A profile, or whatever else governs a request. */
interface BundleUser {
  name?: string | undefined;
  bundle?: string | undefined;
}

/** The bundles of profiles that are about to be used. */
export interface PreparedBundles {
  /** Null for a profile with no bundle of its own. */
  digestOf(profile: string): string | null;
  use(): void;
}

type SharedOptions = Omit<WatcherOptions, "role" | "location" | "beforeUse">;

const keyOf = ({ name, bundle }: BundleUser): string => JSON.stringify([name, bundle]);

const sharing = (profiles: Record<string, Profile>): Record<string, Profile> =>
  Object.fromEntries(Object.entries(profiles).filter(([, { bundle }]) => bundle === undefined));

const originOf = (location = ""): string[] =>
  isUrl(location) && URL.canParse(location) ? [new URL(location).origin] : [];

/** The credentials for the shared bundle's server must not reach a team's own. */
function headersFor(location: string, { bundle, shadow_bundle, headers }: RuleSettings): RuleSettings["headers"] {
  const named = [bundle, shadow_bundle].flatMap(originOf);
  return named.length === 0 || originOf(location).some((origin) => named.includes(origin)) ? headers : {};
}

function checkGuard({ hasGuard }: Bundle, profiles: Record<string, Profile>): void {
  const [name] = Object.entries(profiles).find(([, profile]) => usesGuard(profile)) ?? [];
  if (hasGuard || name === undefined) return;
  const fix = "build it again with countersign policy build";
  throw invalidBundle(
    `the bundle lacks the guard, which \`effect\` in the profile ${JSON.stringify(name)} needs; ${fix}`,
  );
}

export class BundleSource {
  readonly #options: BundleSourceOptions;
  readonly #shared: SharedOptions;
  readonly #closing = new AbortController();
  #active!: BundleWatcher;
  #shadow: BundleWatcher | undefined;
  #profiles: Record<string, Profile> = {};
  /** By `keyOf`. */
  #own = new Map<string, BundleWatcher>();
  /** With those that no profile names any more, since a request that began before the change may still need them. */
  readonly #everOwned = new Map<string, BundleWatcher>();
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #waiting: Promise<BundleStatus> | undefined;

  private constructor(options: BundleSourceOptions) {
    const { verification_key, verification_scope: scope, headers } = options.settings;
    if (scope !== undefined && verification_key === undefined) {
      throw new CountersignError("invalid_setting", "rules.verification_scope needs rules.verification_key");
    }
    const key = verification_key === undefined ? undefined : readVerificationKey(verification_key);
    this.#options = options;
    this.#shared = { headers, key, scope, log: options.log, signal: this.#closing.signal };
  }

  /** Throws `invalid_bundle` unless every bundle in the settings loads. */
  static async open(options: BundleSourceOptions): Promise<BundleSource> {
    const { bundle, shadow_bundle, poll_seconds } = options.settings;
    const source = new BundleSource(options);
    const beforeUse: WatcherOptions["beforeUse"] = (loaded, role) => {
      checkGuard(loaded, sharing(source.#profiles));
      return options.beforeUse(loaded, role);
    };
    const shared = { ...source.#shared, beforeUse };
    // The shipped bundle is part of the program, and is trusted as the program is.
    const place = bundle === undefined ? { location: DEFAULT_BUNDLE, key: undefined } : { location: bundle };
    source.#active = await BundleWatcher.open({ ...shared, ...place, role: "active" });
    if (shadow_bundle)
      source.#shadow = await BundleWatcher.open({ ...shared, location: shadow_bundle, role: "shadow" });
    const poll = (): unknown => (bundle || shadow_bundle || source.#own.size > 0) && source.reload();
    if (poll_seconds > 0) source.#timer = setInterval(poll, poll_seconds * 1000).unref();
    return source;
  }

  /** Throws `invalid_bundle` unless each of the profiles has a bundle that loads, and has what the profile needs. */
  async prepare(profiles: Record<string, Profile>): Promise<PreparedBundles> {
    for (const watcher of [this.#active, this.#shadow]) if (watcher) checkGuard(watcher.bundle, sharing(profiles));
    const own = new Map<string, BundleWatcher>();
    for (const [name, profile] of Object.entries(profiles)) {
      if (profile.bundle === undefined) continue;
      const key = keyOf({ name, ...profile });
      const watcher = this.#own.get(key) ?? (await this.#watch(name, profile.bundle));
      checkGuard(watcher.bundle, { [name]: profile });
      own.set(key, watcher);
    }
    return {
      digestOf: (name) => own.get(keyOf({ name, ...profiles[name] }))?.bundle.digest ?? null,
      use: () => {
        [this.#profiles, this.#own] = [profiles, own];
        for (const [key, watcher] of own) this.#everOwned.set(key, watcher);
      },
    };
  }

  /** The bundle that judges its calls. */
  of(user: BundleUser): Bundle {
    return user.bundle === undefined ? this.active : (this.#everOwned.get(keyOf(user)) as BundleWatcher).bundle;
  }

  /** Null for a profile with no bundle of its own. */
  statusOf(user: BundleUser): WatcherStatus | null {
    return this.#own.get(keyOf(user))?.status() ?? null;
  }

  get active(): Bundle {
    return this.#active.bundle;
  }

  get shadow(): Bundle | undefined {
    return this.#shadow?.bundle;
  }

  status(): BundleStatus {
    return { active: this.#active.status(), shadow: this.#shadow?.status() ?? null };
  }

  /** Looks for changes now, after any check that is under way. Never rejects: a failure is in the status. */
  reload(): Promise<BundleStatus> {
    this.#waiting ??= this.#running.then(async () => {
      this.#waiting = undefined;
      const watchers = [this.#active, this.#shadow, ...this.#own.values()];
      if (!this.#closing.signal.aborted) await Promise.all(watchers.map((watcher) => watcher?.check()));
      return this.status();
    });
    this.#running = this.#waiting;
    return this.#waiting;
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    this.#closing.abort();
    await this.#running;
  }

  #watch(name: string, location: string): Promise<BundleWatcher> {
    const beforeUse: WatcherOptions["beforeUse"] = (bundle, role) => {
      const profile = this.#own.has(keyOf({ name, bundle: location })) ? this.#profiles[name] : undefined;
      if (profile) checkGuard(bundle, { [name]: profile });
      return this.#options.beforeUse(bundle, role, profile && [name, profile]);
    };
    const headers = headersFor(location, this.#options.settings);
    return BundleWatcher.open({ ...this.#shared, headers, location, role: "profile", beforeUse });
  }
}
