// The bundles in use: the active one and an optional shadow, reloaded without a restart.

import type { Static } from "@sinclair/typebox";
import { CountersignError } from "../base/errors.ts";
import { Closed, Nullable } from "../base/json/shape.ts";
import type { Log } from "../base/log.ts";
import type { RuleSettings } from "../base/settings/bundle.ts";
import { type Profile, usesGuard } from "../base/settings/profiles.ts";
import { invalidBundle } from "./archive.ts";
import type { Bundle } from "./bundle.ts";
import { DEFAULT_BUNDLE } from "./shipped.ts";
import { readVerificationKey } from "./signature.ts";
import { type BundleRole, BundleWatcher, WatcherStatus } from "./watcher.ts";

export const BundleStatus = Closed({ active: WatcherStatus, shadow: Nullable(WatcherStatus) });
export type BundleStatus = Static<typeof BundleStatus>;

export interface BundleSourceOptions {
  settings: RuleSettings;
  /** A bundle is refused if it lacks what one of them needs. */
  profiles?: Record<string, Profile>;
  log: Log;
  /** Stores the bundle. It is not used until this succeeds. */
  beforeUse(bundle: Bundle, role: BundleRole): Promise<void>;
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
  readonly #active: BundleWatcher;
  readonly #shadow: BundleWatcher | undefined;
  readonly #closing: AbortController;
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<unknown> = Promise.resolve();
  #waiting: Promise<BundleStatus> | undefined;

  private constructor(active: BundleWatcher, shadow: BundleWatcher | undefined, closing: AbortController) {
    this.#active = active;
    this.#shadow = shadow;
    this.#closing = closing;
  }

  /** Throws `invalid_bundle` unless every bundle in the settings loads. */
  static async open(options: BundleSourceOptions): Promise<BundleSource> {
    const { settings, profiles = {}, log } = options;
    const beforeUse: BundleSourceOptions["beforeUse"] = (bundle, role) => {
      checkGuard(bundle, profiles);
      return options.beforeUse(bundle, role);
    };
    const { bundle, shadow_bundle, verification_key, verification_scope: scope, headers, poll_seconds } = settings;
    if (scope !== undefined && verification_key === undefined) {
      throw new CountersignError("invalid_setting", "rules.verification_scope needs rules.verification_key");
    }
    const closing = new AbortController();
    const key = verification_key === undefined ? undefined : readVerificationKey(verification_key);
    const shared = { headers, key, scope, log, beforeUse, signal: closing.signal };
    // The shipped bundle is part of the program, and is trusted as the program is.
    const place = bundle === undefined ? { location: DEFAULT_BUNDLE, key: undefined } : { location: bundle };
    const active = await BundleWatcher.open({ ...shared, ...place, role: "active" });
    const shadow = shadow_bundle && (await BundleWatcher.open({ ...shared, location: shadow_bundle, role: "shadow" }));
    const source = new BundleSource(active, shadow || undefined, closing);
    if (poll_seconds > 0 && (bundle || shadow)) {
      source.#timer = setInterval(() => source.reload(), poll_seconds * 1000).unref();
    }
    return source;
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
      if (!this.#closing.signal.aborted) await Promise.all([this.#active.check(), this.#shadow?.check()]);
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
}
