// What earlier releases stored, as they themselves wrote it.

import { createReadStream, mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createBrotliDecompress, gunzipSync } from "node:zlib";
import { extract } from "tar";
import { describe, expect, onTestFinished, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { packagePath } from "../../src/base/package.ts";
import { restoreBackup } from "../../src/cli/operations/backup/restore.ts";
import { openDatabase, visitStore } from "../../src/store/database.ts";
import { Client } from "../../src/testing/client.ts";
import { startGateway } from "../../src/testing/gateway.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { countersign } from "../support/command.ts";
import { unopenedStore } from "../support/database.ts";

const FIXTURES = packagePath("test/fixtures/store");
const SLOW = 180_000;
const log = createLog("silent");
const readExpected = (file) => JSON.parse(readFileSync(file, "utf8"));

function fileWith(content) {
  const file = join(mkdtempSync(join(tmpdir(), "upgrade-")), "saved");
  writeFileSync(file, content);
  return file;
}

async function verify(exported, jwks, ...more) {
  const { stdout } = await countersign(["receipts", "verify", fileWith(exported), "--jwks", jwks, "--json", ...more]);
  return JSON.parse(stdout);
}

async function unpacked(file) {
  const cwd = mkdtempSync(join(tmpdir(), "upgrade-"));
  await pipeline(createReadStream(file), createBrotliDecompress(), extract({ cwd }));
  return cwd;
}

async function restored(file, { counts }) {
  const store = { ...(await unopenedStore()), log };
  onTestFinished(store.remove);
  expect((await restoreBackup(store, createReadStream(file), { keepHolds: true })).counts).toMatchObject(counts);
  return store;
}

/** The fixture ages, and nothing in it may lapse. */
async function serve(store, { profiles, keys }, bundle) {
  const later = "now() + interval '1 day'";
  await visitStore(store, (tx) =>
    tx.query(`update holds set expires_at = ${later} where finished_at is null; update cases set ends_at = ${later};
      update stored_replies set replay_until = ${later}, expires_at = ${later}`),
  );
  const kinds = ["receipt", "hold", "event", "job", "history"];
  const retention = Object.fromEntries(kinds.map((kind) => [`${kind}_days`, 36_500]));
  const place = { data_dir: store.dataDir, database_url: store.url, admin_key: keys.admin };
  const settings = { ...place, profiles, retention, rules: { bundle } };
  const gateway = await startGateway({ settings, checkReplies: true });
  onTestFinished(() => gateway.close());
  return (who) => new Client(gateway, keys[who]);
}

async function expectSameAnswers(as, { readings }) {
  for (const { who, path, body } of readings) {
    const now = (await as(who).get(path)).body;
    const list = body.items ? "items" : body.keys && "keys";
    if (!list) expect(now, path).toMatchObject(body);
    for (const { expires_at, ...item } of body[list] ?? []) {
      const found = now[list].find(({ id, kid }) => (id ?? kid) === (item.id ?? item.kid));
      expect(found, path).toMatchObject(item);
    }
  }
  const receipts = (await as("admin").get("/v1/receipts")).body.items.filter(({ input }) => input);
  for (const { id, input, session_id, user_id } of receipts) {
    expect(input.request, id).toMatchObject({ session_id, user_id });
  }
  const ofUser = (await as("admin").get("/v1/receipts?user_id=user-123")).body.items;
  expect(ofUser).toEqual(receipts.filter(({ input }) => input.request.user_id === "user-123"));
  expect((await as("revoked").get("/v1/keys/self")).status).toBe(401);
  const search = await as("agent").post("/v1/search", { query: "refunds", user_id: "user-123" });
  expect(search.text).toContain("original card");
}

async function expectLiveHoldsToWork(as) {
  const { items } = (await as("approver").get("/v1/approvals")).body;
  const statuses = items.map(({ status }) => status).sort();
  expect(statuses).toEqual(["approved", "blocked", "denied", "expired", "pending", "released"]);
  const storyOf = async ({ id }) => (await as("approver").get(`/v1/receipts/${id}/story`)).body;
  for (const hold of items) {
    const { outcome, steps } = await storyOf(hold);
    expect(outcome).toBe(hold.status);
    expect(steps.length).toBe(hold.votes.length + Number(hold.status === "released"));
  }
  const { pending, approved, released } = Object.fromEntries(items.map((hold) => [hold.status, hold]));
  const redeem = ({ id }) => as("agent").post(`/v1/approvals/${id}/redeem`);
  const vote = { decision: "approve", call_digest: pending.call_digest };
  expect((await as("approver").post(`/v1/approvals/${pending.id}/votes`, vote)).body.status).toBe("approved");
  for (const hold of [pending, approved])
    expect((await redeem(hold)).body.message.tool_calls).toEqual([hold.tool_call]);
  for (const hold of [approved, released]) expect((await redeem(hold)).status).toBe(409);
}

/** It ends by verifying the old entries together with those that it has just added. */
async function expectWhole(as, expected, ...verifying) {
  await expectSameAnswers(as, expected);
  await expectLiveHoldsToWork(as);
  const jwks = fileWith((await as("admin").get("/.well-known/jwks.json")).text);
  const exported = await as("admin").fetch("GET", "/v1/receipts/export");
  const report = await verify(await exported.text(), jwks, ...verifying);
  expect(report).toMatchObject({ verified: true, problems: [], erased: 0, rules_failed: 0 });
}

test(
  "a backup of the first format opens whole under today's rules",
  async () => {
    const expected = readExpected(join(FIXTURES, "format-1.expected"));
    const store = await restored(join(FIXTURES, "format-1.backup"), expected);
    await expectWhole(await serve(store, expected, fixtureBundle("terms")), expected);
  },
  SLOW,
);

describe.each(readdirSync(FIXTURES).filter((name) => name.startsWith("release-")))("%s", (release) => {
  const saved = (name) => join(FIXTURES, release, name);
  const expected = readExpected(saved("store.expected"));
  const exported = gunzipSync(readFileSync(saved("export.jsonl.gz")));

  async function expectToOpen(store) {
    const as = await serve(store, expected, saved("bundle.tar.gz"));
    await expectWhole(as, expected, "--checkpoint", fileWith(exported));
    const { fields, headers, id } = expected.request;
    expect((await as("agent").chat(fields, { headers })).body.id).toBe(id);
    const reporter = await as("admin").newKey({ principal: "monitor", roles: ["reporter"] });
    const reused = await reporter.post("/v1/learning/decisions", { ...expected.decision, context: { region: "us" } });
    expect(reused.body.error.code).toBe("idempotency_mismatch");
  }

  test("its export verifies offline, and every verdict is reproduced", async () => {
    const receipts = expected.readings.find(({ path }) => path === "/v1/receipts").body.items;
    const report = await verify(exported, saved("jwks.json"));
    // One more for the release.
    expect(report).toMatchObject({ verified: true, problems: [], reproduced: receipts.length + 1 });
  });

  test("its backup opens whole", async () => expectToOpen(await restored(saved("store.backup"), expected)), SLOW);

  test(
    "its embedded data folder opens whole",
    async () => {
      await expectToOpen({ dataDir: await unpacked(saved("data.tar.br")), log });
    },
    SLOW,
  );
});

test(
  "what release 0.1.0 left of a deleted collection goes, and does not stop the upgrade",
  async () => {
    const store = { dataDir: await unpacked(join(FIXTURES, "release-0.1.0/data.tar.br")), log };
    const tables = ["memories", "stored_replies", "decisions", "outcomes", "policies"];
    await visitStore(store, (tx) =>
      tx.query(tables.map((table) => `update ${table} set collection_id = 'col_gone'`).join(";")),
    );
    await (await openDatabase(store)).close();
    const left = await visitStore(store, (tx) =>
      tx.query(tables.map((table) => `select from ${table}`).join(" union all ")),
    );
    expect(left.rowCount).toBe(0);
  },
  SLOW,
);

test(
  "a receipt of release 0.1.0 is filed under its own request, and not one that its call or metadata imitates",
  async () => {
    const store = { dataDir: await unpacked(join(FIXTURES, "release-0.1.0/data.tar.br")), log };
    const own = { user_id: 'Zoë "Z" \\', session_id: "s-1" };
    const rest = (names, metadata) => ({
      caller: { tenant: "default", principal: "bot", groups: ["a]"], profile: null },
      request: { collection_id: "col_1", ...names, model: "m", metadata },
    });
    const imitation = { note: "\u0000\ud800\\u0000", ...rest({ user_id: "other", session_id: "other" }, {}) };
    const input = JSON.stringify({ call: { arguments: imitation }, ...rest(own, imitation) });
    await visitStore(store, (tx) => tx.query("update ledger set input = $1 where kind = 'receipt'", [input]));
    await (await openDatabase(store)).close();
    const filed = await visitStore(store, (tx) =>
      tx.query("select distinct user_id, session_id from ledger where kind = 'receipt'"),
    );
    expect(filed.rows).toEqual([own]);
  },
  SLOW,
);

test("release 0.1.0 left receipts of a built-in that failed, and of an ordering between two types", () => {
  const { readings } = readExpected(join(FIXTURES, "release-0.1.0/store.expected"));
  const { items } = readings.find(({ path }) => path === "/v1/receipts").body;
  const allowed = items.filter(({ verdict }) => verdict === "ACT").map(({ input }) => input.call.arguments.amount);
  expect(allowed).toEqual(expect.arrayContaining(["1,000", null]));
});
