// Keeps the profiles in step with the settings file, without a restart. A file with any fault changes nothing.

import { setTimeout as delay } from "node:timers/promises";
import { type Static, Type } from "@sinclair/typebox";
import { CountersignError } from "../base/errors.ts";
import { Closed, MapOf, Nullable } from "../base/json/shape.ts";
import { writeJson } from "../base/json/value.ts";
import type { Log } from "../base/log.ts";
import { invalidFile, readText } from "../base/settings/file.ts";
import { type Environment, loadSettings, settingsPath } from "../base/settings/load.ts";
import { mcpConflicts } from "../base/settings/mcp.ts";
import type { Settings } from "../base/settings/settings.ts";
import { DEFAULT_TENANT } from "../identity/caller.ts";
import type { BundleSource } from "../policy/source.ts";
import { WatcherStatus } from "../policy/watcher.ts";
import type { Ledger } from "../receipts/ledger.ts";
import { profileDigest, recordProfiles } from "../receipts/profiles.ts";
import type { Contracts } from "./contracts.ts";

/** Half a file may be valid and lack a `block`, so a change counts once it has stood for this long. */
const SETTLE_MS = 300;

export const ProfileStatus = Closed({
  in_use: MapOf(Closed({ mode: Type.String(), digest: Type.String(), bundle: Nullable(WatcherStatus) })),
  error: Nullable(Type.String(), { description: "Why the settings file was refused. The last good one stays in use." }),
  needs_restart: Type.Array(Type.String(), { description: "The other settings that have changed in the file." }),
});
export type ProfileStatus = Static<typeof ProfileStatus>;

interface Deps {
  /** Its `profiles` are replaced as a whole, so whoever needs them reads them from here each time. */
  settings: Settings;
  contracts: Contracts;
  bundles: BundleSource;
  ledger: Ledger;
  log: Log;
  /** What the settings were loaded with. Without it, or without a file, they never change. */
  env: Environment | undefined;
}

export class ProfileSource {
  readonly #deps: Deps;
  readonly #path: string | undefined;
  /** The file as it was last accepted. */
  #text: string | undefined;
  #error: string | null = null;
  #needsRestart: string[] = [];
  #running: Promise<void> = Promise.resolve();

  private constructor(deps: Deps) {
    this.#deps = deps;
    this.#path = deps.env && settingsPath(deps.env);
  }

  static async open(deps: Deps): Promise<ProfileSource> {
    const source = new ProfileSource(deps);
    await source.#use(deps.settings.profiles, "settings");
    return source;
  }

  status(): ProfileStatus {
    const { settings, bundles } = this.#deps;
    const inUse = Object.entries(settings.profiles).map(([name, profile]) => [
      name,
      { mode: profile.mode, digest: profileDigest(profile), bundle: bundles.statusOf({ name, ...profile }) },
    ]);
    return { in_use: Object.fromEntries(inUse), error: this.#error, needs_restart: this.#needsRestart };
  }

  /** Looks for a change now, after any check that is under way. Never rejects: a failure is in the status. */
  reload(): Promise<void> {
    this.#running = this.#running.then(() => this.#check()).catch((error: unknown) => this.#refuse(error));
    return this.#running;
  }

  close(): Promise<void> {
    return this.#running;
  }

  async #check(): Promise<void> {
    const [path, { settings, env, log }] = [this.#path, this.#deps];
    if (path === undefined) return;
    const text = readText(path);
    if (text !== this.#text) {
      await delay(SETTLE_MS);
      if (text.trim() === "") throw new CountersignError("invalid_setting", `${path} is empty.`);
      const { profiles, ...others } = loadSettings({ ...env, COUNTERSIGN_CONFIG: path });
      if (readText(path) !== text) return;
      await this.#use(profiles, path);
      const differs = (name: string): boolean =>
        writeJson([others[name as keyof typeof others]]) !== writeJson([settings[name as keyof Settings]]);
      this.#needsRestart = Object.keys({ ...settings, ...others }).filter(
        (name) => name !== "profiles" && differs(name),
      );
      if (this.#needsRestart.length > 0) log.warn({ settings: this.#needsRestart }, "changed settings need a restart");
    }
    [this.#text, this.#error] = [text, null];
  }

  async #use(profiles: Settings["profiles"], place: string): Promise<void> {
    const { settings, contracts, bundles, ledger, log } = this.#deps;
    // A server that is new in the file does not run yet.
    const unserved = mcpConflicts({ ...settings, profiles }).map((issue) => ({
      ...issue,
      message: `${issue.message} as the gateway was started; restart it`,
    }));
    const issues = [...unserved, ...(await contracts.profileIssues(profiles))];
    if (issues.length > 0) throw invalidFile(issues, () => place);
    const prepared = await bundles.prepare(profiles);
    const inUse = Object.entries(profiles).map(
      ([name, profile]) => [name, { profile, bundle_digest: prepared.digestOf(name) }] as const,
    );
    const changed = await recordProfiles(ledger, DEFAULT_TENANT, new Map(inUse), { all: true });
    prepared.use();
    settings.profiles = profiles;
    if (changed.length > 0) log.info({ profiles: changed }, "profiles changed");
  }

  #refuse(err: unknown): void {
    const error = err instanceof CountersignError ? err.message : "the change could not be recorded";
    if (error !== this.#error) this.#deps.log.error({ err }, "settings refused; the last good profiles stay in use");
    this.#error = error;
  }
}
