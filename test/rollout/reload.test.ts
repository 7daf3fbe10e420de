import { copyFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { stringify } from "yaml";
import { startApp } from "../../src/app/app.ts";
import { createLog } from "../../src/base/log.ts";
import { loadSettings } from "../../src/base/settings/load.ts";
import { Client } from "../../src/testing/client.ts";
import { ledgerOf, vote } from "../mcp/support.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { freshStore } from "../support/database.ts";
import { agentOf, eventually, expectVerified, functionTool } from "./support.ts";

const store = await freshStore();
const [file, own] = ["countersign.yaml", "own.tar.gz"].map((name) => join(store.dataDir, name));
const env = { COUNTERSIGN_CONFIG: file, DATABASE_URL: store.url, COUNTERSIGN_ADMIN_KEY: "cs_reloading" };
const place = { port: 0, grpc_port: 0, data_dir: ".", rules: { poll_seconds: 0.2 } };
const save = (profiles, more = {}) => writeFileSync(file, stringify({ ...place, profiles, ...more }));
const all = (verdict) => ({ bindings: { "*": { verdict } } });

save({ team: all("act") });
const start = () => startApp(loadSettings(env), createLog("silent"), { env });
let app = await start();
afterAll(() => app.close().finally(store.remove));
const gateway = {
  get url() {
    return app.url;
  },
};
const admin = new Client(gateway, env.COUNTERSIGN_ADMIN_KEY);
const team = await agentOf({ admin }, "team", "team");

async function judge(agent) {
  const tool_calls = [{ id: "1", type: "function", function: { name: "write", arguments: '{"text":"a"}' } }];
  const { body } = await agent.post("/v1/tool-calls/assess", { tools: [functionTool("write")], tool_calls });
  return body.calls?.[0] ?? { verdict: body.error.code };
}
const verdictOf = async (agent) => (await judge(agent)).verdict;
const reload = async () => (await admin.post("/v1/rules/reload", {})).body.profiles;
const changesOf = async (name) =>
  (await ledgerOf(admin)).filter(({ kind, profile }) => kind === "profile" && profile === name);

test("a saved change takes effect by itself, and is in the ledger once", async () => {
  expect(await verdictOf(team)).toBe("ACT");
  save({ team: all("block") });
  await eventually(() => verdictOf(team)).toBe("BLOCK");
  save({ team: all("block") }, { log_level: "warn" });
  const status = await reload();
  expect(status).toMatchObject({ error: null, needs_restart: ["log_level"] });
  expect(await changesOf("team")).toMatchObject([
    { change: "added" },
    { change: "changed", mode: "enforce", profile_digest: status.in_use.team.digest },
  ]);
});

test.each([
  ["a typo", () => save({ team: { ...all("act"), mod: "observe" } }), /countersign.yaml:\d+:\d+: profiles.team.mod/],
  ["broken YAML", () => writeFileSync(file, "profiles: {"), /countersign.yaml:1/],
  ["an empty file", () => writeFileSync(file, ""), /is empty/],
  ["no file", () => rmSync(file), /Cannot read/],
  [
    "a bad schema",
    () => save({ team: { bindings: { a: { parameters: { type: "text" } } } } }),
    /bindings.a.parameters/,
  ],
  ["a missing bundle", () => save({ team: all("act"), other: { bundle: "none.tar.gz" } }), /none.tar.gz/],
  [
    "a server that is not running",
    () => save({ team: { mcp_servers: ["new"] } }, { mcp_servers: { new: { url: "http://127.0.0.1:9/mcp" } } }),
    /restart/,
  ],
])("%s leaves the last good profiles", async (_name, spoil, error) => {
  spoil();
  expect((await reload()).error).toMatch(error);
  expect(await verdictOf(team)).toBe("BLOCK");
  expect((await admin.get("/metrics")).text).toContain("countersign_profiles_stale 1");
  expect(await changesOf("team")).toHaveLength(2);
});

test("a profile's own bundle judges its calls and no other's, and reloads", async () => {
  copyFileSync(fixtureBundle("budgets"), own);
  save({ team: all(), owner: { ...all(), bundle: "own.tar.gz" } });
  expect((await reload()).error).toBe(null);
  const owner = await agentOf({ admin }, "owner", "owner");
  expect([await verdictOf(owner), await verdictOf(team)]).toEqual(["ACT", "ASK"]);

  writeFileSync(own, "not a bundle");
  expect((await reload()).in_use.owner.bundle.error).not.toBe(null);
  expect(await verdictOf(owner)).toBe("ACT");
  copyFileSync(fixtureBundle("history"), own);
  await eventually(async () => (await changesOf("owner")).length).toBe(2);
  const { digest } = (await reload()).in_use.owner.bundle;
  expect((await changesOf("owner"))[1]).toMatchObject({ change: "changed", bundle_digest: digest });
  expect((await admin.get(`/v1/receipts/${(await judge(owner)).receipt_id}`)).body.bundle_digest).toBe(digest);

  save({ team: all() });
  await reload();
  expect(await verdictOf(owner)).toBe("profile_missing");
  expect((await changesOf("owner"))[2]).toMatchObject({ change: "removed", profile_digest: null });
});

test("an approved call is judged by the profile of the day that it is redeemed", async () => {
  const { hold_id } = await judge(team);
  await vote(await admin.newKey({ principal: "dana", roles: ["approver"] }), hold_id);
  save({ team: all("block") });
  await reload();
  expect((await team.post(`/v1/approvals/${hold_id}/redeem`, {})).status).not.toBe(200);
  expect((await team.get(`/v1/approvals/${hold_id}`)).body.status).toBe("blocked");
});

test("an approved call is released by its profile's own bundle, and another tenant sees none of it", async () => {
  save({ team: all("ask") });
  await reload();
  const { hold_id } = await judge(team);
  await vote(await admin.newKey({ principal: "eve", roles: ["approver"] }), hold_id);
  save({ team: { ...all("ask"), bundle: "own.tar.gz" } });
  const { digest } = (await reload()).in_use.team.bundle;
  expect((await team.post(`/v1/approvals/${hold_id}/redeem`, {})).status).toBe(200);
  const release = (await ledgerOf(admin)).find((entry) => entry.kind === "release" && entry.hold_id === hold_id);
  expect(release.bundle_digest).toBe(digest);

  const foreign = await admin.newKey({ tenant: "other", principal: "boss", roles: ["admin"] });
  for (const path of ["rules", "tools?profile=team", "receipts/tail", "receipts/export"]) {
    const reply = await foreign.fetch("GET", `/v1/${path}`);
    expect([path, reply.status]).toEqual([path, 200]);
    expect(await reply.text()).not.toMatch(new RegExp(`${digest}|"team"|"write"`));
  }
});

test("a change between two starts is in the ledger too, which verifies", async () => {
  const { length } = await changesOf("team");
  await app.close();
  save({ team: { mode: "observe" } });
  app = await start();
  expect((await changesOf("team")).slice(length)).toMatchObject([{ change: "changed", mode: "observe" }]);
  await expectVerified(gateway, admin, store.dataDir);
});
