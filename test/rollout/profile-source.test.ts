import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { shapeReader } from "../../src/base/json/shape.ts";
import { createLog } from "../../src/base/log.ts";
import { loadSettings } from "../../src/base/settings/load.ts";
import { Contracts } from "../../src/contract/contracts.ts";
import { ProfileSource, ProfileStatus } from "../../src/contract/profile-source.ts";
import { BundleSource } from "../../src/policy/source.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { profileDigest } from "../../src/receipts/profiles.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { openChecker } from "../contract/schema/open.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { freshStore } from "../support/database.ts";

const [store, checker, silent] = [await freshStore(), openChecker(), createLog("silent")];
const database = await openDatabase({ ...store, log: silent });
const signer = await Signer.open({ data_dir: store.dataDir });
const bundles = await BundleSource.open({ settings: { poll_seconds: 0 }, log: silent, beforeUse: async () => {} });
afterAll(() => bundles.close().then(() => database.close().finally(store.remove)));

const file = join(store.dataDir, "countersign.yaml");
const save = (profiles, more = {}) => writeFileSync(file, JSON.stringify({ profiles, ...more }));
const all = (verdict) => ({ bindings: { "*": { verdict } } });
const BAD_SCHEMA = { team: { bindings: { a: { parameters: { type: "text" } } } } };

/** A source whose file has these profiles. */
async function opened(profiles = { team: all("act") }, more = {}) {
  save(profiles);
  const [env, logged] = [{ COUNTERSIGN_CONFIG: file }, []];
  const [settings, ledger] = [loadSettings(env), new Ledger(database, signer, 10)];
  const log = createLog("info", { write: (line) => logged.push(JSON.parse(line)) });
  const contracts = new Contracts(checker, settings);
  const source = await ProfileSource.open({ settings, contracts, bundles, ledger, log, env, ...more });
  logged.length = 0;
  return { source, settings, ledger, logged, verdict: () => settings.profiles.team.bindings["*"].verdict };
}

test("a change is used and logged once, with the other settings that need a restart", async () => {
  const { source, settings, logged } = await opened({ team: all("act"), gone: {} });
  save({ team: { ...all("block"), bundle: fixtureBundle("terms") } }, { log_level: "warn" });
  await Promise.all([source.reload(), source.reload()]);
  const bundle = bundles.statusOf({ name: "team", ...settings.profiles.team });
  expect([settings.profiles.team.bindings, bundle.error]).toMatchObject([all("block").bindings, null]);
  expect(source.status()).toEqual({
    in_use: { team: { mode: "enforce", digest: profileDigest(settings.profiles.team), bundle } },
    error: null,
    needs_restart: ["log_level"],
  });
  expect(shapeReader(ProfileStatus).issues(source.status())).toEqual([]);
  expect(logged).toMatchObject([
    { msg: "profiles changed", profiles: ["team", "gone"] },
    { msg: "changed settings need a restart", settings: ["log_level"] },
  ]);
});

test("a file that changes while it settles is not used", async () => {
  const { source, verdict, logged } = await opened({ team: all("block") });
  save({ team: all("act") });
  void source.reload();
  await new Promise(setImmediate);
  save({ team: all("ask") });
  await source.close();
  expect([verdict(), source.status().error, logged]).toEqual(["block", null, []]);
});

test("a fault is logged once, and is gone when the file is as before", async () => {
  const { source, logged } = await opened();
  writeFileSync(file, " \n");
  await Promise.all([source.reload(), source.reload()]);
  expect(source.status()).toMatchObject({ error: `${file} is empty.`, needs_restart: [] });
  save({ team: all("act") });
  await source.reload();
  expect(source.status()).toMatchObject({ error: null, needs_restart: [] });
  const refusal = { msg: "settings refused; the last good profiles stay in use", err: { code: "invalid_setting" } };
  expect(logged).toMatchObject([refusal]);
});

test("every fault of a file is told, and the last good profiles stay", async () => {
  const { source, verdict } = await opened();
  save({ ...BAD_SCHEMA, other: { mcp_servers: ["new"] } }, { mcp_servers: { new: { url: "http://127.0.0.1:9/mcp" } } });
  await source.reload();
  expect(source.status().error).toMatch(/countersign.yaml.*as the gateway was started; restart it.*a.parameters/s);
  expect(verdict()).toBe("act");
  await expect(opened(BAD_SCHEMA)).rejects.toThrow(/settings: profiles.team.bindings.a.parameters/);
});

test("a change that the ledger does not take is not used", async () => {
  const { source, ledger, verdict } = await opened({ team: all("block") });
  ledger.transact = () => Promise.reject(new Error("The disk is full"));
  save({ team: all("act") });
  await source.reload();
  expect([verdict(), source.status().error]).toEqual(["block", "the change could not be recorded"]);
});

test("settings that were not loaded from a file never change", async () => {
  const { source, verdict } = await opened({ team: all("block") }, { env: undefined });
  save({ team: all("act") });
  await source.reload();
  expect([verdict(), source.status().error]).toEqual(["block", null]);
});
