import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { startModel } from "../../src/testing/model.ts";
import { callsReply } from "../../src/testing/script.ts";
import { spawnServe } from "../support/command.ts";
import { freshStore } from "../support/database.ts";
import { governed, inspect, propose } from "../support/services.ts";

const store = await freshStore();
const model = await startModel();
const running = [];
afterEach(async () => {
  for (const { child, exited } of running.splice(0)) if (child.kill("SIGKILL")) await exited;
  rmSync(join(store.dataDir, "countersign.yaml"), { force: true });
});
afterAll(() => model.close().then(store.remove));

function serve(variables = {}) {
  const place = { COUNTERSIGN_PORT: "0", COUNTERSIGN_GRPC_PORT: "0", COUNTERSIGN_DATA_DIR: store.dataDir };
  const env = { ...place, DATABASE_URL: store.url, COUNTERSIGN_UPSTREAM_URL: model.url, ...variables };
  const child = spawnServe({ cwd: store.dataDir, env });
  const served = { child, out: "", err: "", url: "", exited: once(child, "close").then(([code]) => code) };
  child.stderr.on("data", (text) => {
    served.err += text;
  });
  const listening = new Promise((resolve) => {
    child.stdout.on("data", (text) => {
      served.out += text;
      served.url = /listening on (http\S+)/.exec(served.out)?.[1];
      if (served.url) resolve();
    });
  });
  running.push(served);
  return Promise.race([listening, served.exited]).then(() => served);
}

test("shows the first keys once, finishes its requests on SIGTERM, and keeps its receipts through a crash", async () => {
  const first = await serve();
  const [admin, agent, approver] = ["admin", "agent", "approver"].map(
    (role) => new RegExp(`${role} key +(\\S+)`).exec(first.out)[1],
  );
  const collection_id = /default collection +(\S+)/.exec(first.out)[1];
  expect((await new Client(first, approver).get("/v1/approvals")).status).toBe(200);

  model.reply(async () => {
    first.child.kill("SIGTERM");
    await expect.poll(() => first.err, { timeout: 30_000 }).toContain("shutting down");
    return callsReply(inspect());
  });
  const drained = await new Client(first, agent).chat(governed({ collection_id }));
  expect([drained.status, await first.exited]).toEqual([200, 0]);
  expect(first.err).not.toContain("cs_");

  const second = await serve();
  expect(second.out + second.err).not.toContain("cs_");
  const { call } = await propose({ model, agent: new Client(second, agent) });
  second.child.kill("SIGKILL");
  await second.exited;

  const third = await serve({ COUNTERSIGN_UPSTREAM_URL: undefined });
  const ids = (await new Client(third, admin).get("/v1/receipts")).body.items.map(({ id }) => id);
  expect(ids).toEqual([call.receipt_id, drained.body.memory_context.tool_advice.calls[0].receipt_id]);
  const refused = await new Client(third, agent).chat();
  expect([refused.status, refused.body.error.message]).toEqual([
    503,
    expect.stringContaining("COUNTERSIGN_UPSTREAM_URL"),
  ]);
}, 180_000);

test.each([
  ["an invalid variable", { COUNTERSIGN_PORT: "eighty" }, undefined, "COUNTERSIGN_PORT"],
  ["an unknown setting", {}, "\ufefflimits:\r\n  tols: 3\r\n", "countersign.yaml:2:3"],
  ["a signing key that is none", { COUNTERSIGN_SIGNING_KEY: "private-words" }, undefined, "COUNTERSIGN_SIGNING_KEY"],
  ["a missing bundle", { COUNTERSIGN_BUNDLE: "none.tar.gz" }, undefined, "none.tar.gz"],
  ["a port in use", { COUNTERSIGN_PORT: new URL(model.url).port }, undefined, "COUNTERSIGN_PORT"],
])("stops at %s, and names it", async (_name, variables, file, named) => {
  if (file) writeFileSync(join(store.dataDir, "countersign.yaml"), file);
  const { exited, out, err } = await serve(variables);
  expect([out, await exited]).toEqual(["", 1]);
  expect(err).toContain(named);
  expect(err).not.toMatch(/private-words|\n\s+at /);
});

test("makes no agent key on a new store whose settings have profiles", async () => {
  const other = await freshStore();
  writeFileSync(join(store.dataDir, "countersign.yaml"), "profiles: { assistant: { bindings: {} } }");
  const served = await serve({ COUNTERSIGN_DATA_DIR: other.dataDir, DATABASE_URL: other.url });
  onTestFinished(other.remove);
  const admin = new Client(served, /admin key +(\S+)/.exec(served.out)[1]);
  const { items } = (await admin.get("/v1/keys")).body;
  expect(items.flatMap(({ roles }) => roles).sort()).toEqual(["admin", "approver"]);
  expect(served.out).toContain("--role agent --profile");
});
