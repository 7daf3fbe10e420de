// Follows one bundle location, and keeps the last good bundle from it.

import type { KeyObject } from "node:crypto";
import { type Static, Type } from "@sinclair/typebox";
import { CountersignError, messageOf } from "../base/errors.ts";
import { Closed, Nullable, OneOf, Timestamp } from "../base/json/shape.ts";
import type { Log } from "../base/log.ts";
import { invalidBundle } from "./archive.ts";
import { type Bundle, loadBundle } from "./bundle.ts";
import { fetchBundle, shownLocation } from "./fetch.ts";
import { FACT_NAMES } from "./input.ts";
import { verifyBundle } from "./signature.ts";

export type BundleRole = "active" | "shadow" | "profile";

export const WatcherStatus = Closed({
  location: Type.String({ description: "The path, or the URL without its query." }),
  digest: Type.String(),
  revision: Nullable(Type.String(), { description: "From the bundle's manifest." }),
  facts: Type.Array(OneOf(FACT_NAMES), { description: "What its rules can read." }),
  verified: Type.Boolean({ description: "Whether its signature was checked." }),
  loaded_at: Timestamp(),
  checked_at: Timestamp(),
  error: Nullable(Type.String(), { description: "Why the latest check failed. The bundle above is still in use." }),
  failures: Type.Integer({ description: "Failed checks since start-up." }),
});
export type WatcherStatus = Static<typeof WatcherStatus>;

export interface WatcherOptions {
  role: BundleRole;
  location: string;
  headers: Record<string, string>;
  key: KeyObject | undefined;
  scope: string | undefined;
  log: Log;
  signal: AbortSignal;
  beforeUse(bundle: Bundle, role: BundleRole): Promise<void>;
}

interface Loaded {
  bundle: Bundle;
  version: string | undefined;
  loadedAt: Date;
}

async function latest(options: WatcherOptions, loaded?: Loaded): Promise<Loaded> {
  const { role, location, headers, key, log, signal } = options;
  const fetched = await fetchBundle(location, { headers, version: loaded?.version, signal });
  if (!fetched) return loaded as Loaded;
  const { archive, version } = fetched;
  if (loaded && archive.equals(loaded.bundle.archive)) return { ...loaded, version };
  if (key) await verifyBundle(archive, key, options.scope);
  const bundle = loadBundle(archive);
  if (loaded?.bundle.digest === bundle.digest) return { ...loaded, bundle, version };
  await options.beforeUse(bundle, role);
  log.info({ role, digest: bundle.digest, revision: bundle.revision }, "bundle loaded");
  return { bundle, version, loadedAt: new Date() };
}

export class BundleWatcher {
  readonly #options: WatcherOptions;
  #loaded: Loaded;
  #checkedAt = new Date();
  #error: string | null = null;
  #failures = 0;

  private constructor(options: WatcherOptions, loaded: Loaded) {
    this.#options = options;
    this.#loaded = loaded;
  }

  static async open(options: WatcherOptions): Promise<BundleWatcher> {
    try {
      return new BundleWatcher(options, await latest(options));
    } catch (error) {
      if (!(error instanceof CountersignError && error.code === "invalid_bundle")) throw error;
      throw invalidBundle(
        `Cannot load the ${options.role} bundle ${shownLocation(options.location)}: ${error.message}`,
      );
    }
  }

  get bundle(): Bundle {
    return this.#loaded.bundle;
  }

  /** Never rejects. */
  async check(): Promise<void> {
    const { role, log, signal } = this.#options;
    try {
      this.#loaded = await latest(this.#options, this.#loaded);
      this.#error = null;
    } catch (err) {
      if (signal.aborted) return;
      // Another error may be a failed query, whose message quotes the whole bundle.
      const error = err instanceof CountersignError ? messageOf(err) : "the bundle could not be stored";
      if (error !== this.#error) {
        log.error({ role, err, digest: this.bundle.digest }, "bundle refused; the last good one stays in use");
      }
      this.#error = error;
      this.#failures++;
    }
    this.#checkedAt = new Date();
  }

  status(): WatcherStatus {
    const { bundle, loadedAt } = this.#loaded;
    return {
      location: shownLocation(this.#options.location),
      digest: bundle.digest,
      revision: bundle.revision,
      facts: [...bundle.facts],
      verified: this.#options.key !== undefined,
      loaded_at: loadedAt.toISOString(),
      checked_at: this.#checkedAt.toISOString(),
      error: this.#error,
      failures: this.#failures,
    };
  }
}
