import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { GatewayClient } from "../../src/api/client.ts";
import { planRecords, readPolicyFile, takeStep } from "../../src/cli/operations/apply.ts";
import { examine } from "../../src/cli/operations/doctor/examine.ts";
import { runCommand, runLocal } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";

const gateway = await useGateway();
const { data_dir: dataDir, database_url: url } = gateway.settings;

function saved(name, text) {
  writeFileSync(join(dataDir, name), text);
  return join(dataDir, name);
}

describe("doctor", () => {
  test("passes beside a running gateway, which is ready", async () => {
    const variables = { COUNTERSIGN_PORT: new URL(gateway.url).port, COUNTERSIGN_UPSTREAM_URL: gateway.model.url };
    const { code, stdout } = await runLocal({ url, dataDir, variables }, "doctor");
    expect([code, stdout]).toEqual([0, expect.stringContaining("a gateway is running")]);
    expect(stdout).toMatch(/^(ok .*\n){8}$/);
    expect((await runLocal({ url, dataDir, variables }, "ready")).code).toBe(0);
  });

  test("names the fix for each fault, shows no secret, and makes nothing", async () => {
    const broken = createServer((socket) => socket.resetAndDestroy()).listen(0, "127.0.0.1");
    await once(broken, "listening");
    const { port } = broken.address();
    const findings = await examine({
      DATABASE_URL: `postgres://user:private-words@127.0.0.1:${port}/db`,
      REDIS_URL: `redis://:private-words@127.0.0.1:${port}`,
      COUNTERSIGN_UPSTREAM_URL: `http://127.0.0.1:${port}/v1`,
      COUNTERSIGN_UPSTREAM_KEY: "private-words",
      COUNTERSIGN_BUNDLE: saved("rules.tar.gz", "not an archive"),
      COUNTERSIGN_SIGNING_KEY: "private-words",
      COUNTERSIGN_PORT: String(port),
    });
    broken.close();
    const failures = findings.filter(({ status }) => status === "failed");
    expect(Object.fromEntries(failures.map(({ check, message, fix }) => [check, fix ?? message]))).toEqual({
      database: expect.stringContaining("DATABASE_URL"),
      redis: expect.stringContaining("REDIS_URL"),
      "upstream default": expect.stringContaining("COUNTERSIGN_UPSTREAM_URL"),
      bundle: expect.stringContaining("COUNTERSIGN_BUNDLE"),
      "signing key": expect.stringContaining("openssl genpkey"),
      ports: expect.stringContaining("COUNTERSIGN_PORT"),
    });
    expect(JSON.stringify(findings)).not.toContain("private-words");

    const unmade = join(dataDir, "unmade");
    const fresh = await examine({ COUNTERSIGN_DATA_DIR: unmade, COUNTERSIGN_PORT: "0", COUNTERSIGN_GRPC_PORT: "0" });
    expect(fresh.filter(({ status }) => status !== "ok")).toMatchObject([{ check: "upstream", status: "warning" }]);
    expect(existsSync(unmade)).toBe(false);
    expect(await examine({ COUNTERSIGN_PORT: "eighty" })).toMatchObject([{ check: "settings", status: "failed" }]);
  });
});

describe("apply", () => {
  const client = new GatewayClient(gateway.url, gateway.admin.key);
  const record = (key, actions, more = "") =>
    `  - policy_key: ${key}\n${more}    configuration:\n      actions: ${actions}\n`;
  const fileOf = (...records) =>
    saved("my policies.yaml", `\ufeffpolicies:\n${records.join("")}`.replaceAll("\n", "\r\n"));
  const plan = (...records) => planRecords(client, readPolicyFile(fileOf(...records)));

  test("creates, then finds nothing to do, and a dry run shows what resets evidence and changes nothing", async () => {
    const before = record(
      "ops/web",
      "{ restart: { target: web }, logs: { target: 9007199254740993 }, scale: { target: a } }",
    );
    const made = await runCommand(gateway, gateway.admin, "apply", fileOf(before));
    expect([made.code, made.stdout]).toEqual([0, expect.stringContaining("1 created, 0 updated")]);
    expect(await plan(before)).toMatchObject([{ change: "none", fields: [] }]);

    const after = record("ops/web", "{ restart: { target: api }, logs: { target: 9007199254740993, risk_tier: low } }");
    const { stdout } = await runCommand(gateway, gateway.admin, "apply", fileOf(after), "--dry-run");
    expect(stdout).toContain('~ actions.restart.target: "web" -> "api"\n  ~ actions.logs.risk_tier: "high" -> "low"');
    expect(stdout.match(/(?<=resets the evidence of )\w+/g)).toEqual(["restart", "scale"]);

    const [step] = await plan(after);
    expect(step.stored.revision).toBe(1);
    await takeStep(client, step);
    expect(await plan(after)).toMatchObject([{ change: "none", stored: { revision: 2 } }]);
    await expect(takeStep(client, step)).rejects.toMatchObject({ code: "revision_mismatch" });
  });

  test("refuses a faulty file before it changes anything", async () => {
    const good = record("good", "{}");
    expect(() => plan(good, record("bad", "{ a: { target: x, risk: low } }"))).toThrow(
      /yaml:7:\d+: .*risk is not a known/,
    );
    expect(() => plan(good, good)).toThrow("keep one");
    expect(() => plan(record("..", "{}"))).toThrow("other than . and ..");
    await expect(plan(good, record("far", "{}", "    collection_id: col_0\n"))).rejects.toThrow("col_0");
  });
});
