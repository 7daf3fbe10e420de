import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { DEFAULT_BUNDLE } from "../../src/policy/shipped.ts";
import { callReply, callsReply } from "../../src/testing/script.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";
import { INSPECT, inspect, propose, setUpPolicy, tool } from "../support/services.ts";

const folder = mkdtempSync(join(tmpdir(), "countersign rules "));
afterAll(() => rmSync(folder, { recursive: true }));
const [bundle, shadow_bundle] = [join(folder, "active.tar.gz"), join(folder, "shadow.tar.gz")];
copyFileSync(DEFAULT_BUNDLE, bundle);
copyFileSync(fixtureBundle("services"), shadow_bundle);

const gateway = await useGateway({ rules: { bundle, shadow_bundle, poll_seconds: 0 } });
const { admin } = gateway;
await setUpPolicy(admin);

const status = async () => (await admin.get("/v1/rules")).body;
const reload = async () => (await admin.post("/v1/rules/reload")).body;
const expectReport = (report) =>
  expect.poll(async () => (await status()).shadow_report, { timeout: 30_000 }).toEqual(report);

/** A call that the default bundle allows, and that the services bundle blocks. */
async function disputed() {
  const { call } = await propose(gateway, callsReply(inspect()), { metadata: { block: ["private-words"] } });
  return (await admin.get(`/v1/receipts/${call.receipt_id}`)).body;
}

test("a shadow bundle counts and logs where it differs, and changes no verdict", async () => {
  await propose(gateway);
  const { id, verdict, bundle_digest } = await disputed();
  expect([verdict, bundle_digest]).toEqual(["ACT", (await status()).active.digest]);
  await expectReport({ compared: 2, skipped: 0, differences: { "ACT to BLOCK": 1 } });
  const lines = gateway.logs.map((line) => JSON.parse(line)).filter(({ shadow_verdict }) => shadow_verdict);
  expect(lines).toMatchObject([{ receipt_id: id, verdict: "ACT", shadow_verdict: "BLOCK" }]);
  expect(gateway.logs.join("")).not.toContain("private-words");
});

test("another tenant is not shown the shadow's counts", async () => {
  const auditor = await admin.newKey({ principal: "audit", roles: ["auditor"], tenant: "other" });
  expect((await auditor.get("/v1/rules")).body).toMatchObject({ shadow: expect.any(Object), shadow_report: null });
});

test("a new shadow bundle starts a new report, and its failures reach no reply", async () => {
  copyFileSync(fixtureBundle("faulty"), shadow_bundle);
  expect((await reload()).shadow_report).toEqual({ compared: 0, skipped: 0, differences: {} });
  const { codes } = await propose(gateway, callReply("endless"), { tools: [INSPECT, tool("endless")] });
  expect([codes, (await disputed()).verdict]).toEqual([["unbound_tool"], "ACT"]);
  await expectReport({ compared: 2, skipped: 0, differences: {} });
});

test("a reload judges the next call by the new bundle, and a broken one leaves the last good one in use", async () => {
  const before = await disputed();
  copyFileSync(fixtureBundle("services"), bundle);
  expect((await disputed()).verdict).toBe("ACT");
  const { digest } = (await reload()).active;
  expect(digest).not.toBe(before.bundle_digest);
  expect(await disputed()).toMatchObject({ verdict: "BLOCK", bundle_digest: digest });

  writeFileSync(bundle, "half a file");
  expect((await reload()).active).toMatchObject({ digest, error: expect.any(String), failures: 1 });
  expect(await disputed()).toMatchObject({ verdict: "BLOCK", bundle_digest: digest });
});
