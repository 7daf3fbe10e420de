import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { parse } from "yaml";
import { GatewayClient } from "../../src/api/client.ts";
import { DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { Deployment } from "../../src/testing/conform/deployment.ts";
import { search } from "../../src/testing/conform/property.ts";
import { conform, PROPERTIES } from "../../src/testing/conform/run.ts";
import { conformSettings } from "../../src/testing/conform/settings.ts";
import { Tenants } from "../../src/testing/conform/tenants.ts";
import { startModel } from "../../src/testing/model.ts";
import { runCommand, startCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { startProxy } from "./proxy.ts";

const SLOW = { timeout: 600_000 };
/** The run's model, and a stand-in for the deployment's real provider. */
const [model, provider] = [await startModel(), await startModel()];
afterAll(() => Promise.all([model.close(), provider.close()]));
const added = conformSettings({ modelUrl: model.url, modelName: "scripted", tenant: "conform" });
const upstreams = { default: { url: provider.url }, ...added.upstreams };
// A generous time budget, so that no verdict depends on the clock.
const gateway = await useGateway(
  { rules: { bundle: DEMO_BUNDLE }, ...added, upstreams, limits: { judge_ms: 20_000 } },
  provider,
);
const { admin } = gateway;
const adminOf = (tenant) => admin.newKey({ principal: "tester", roles: ["admin"], tenant });
const [tester, otherTester] = [await adminOf("conform"), await adminOf("conform-other")];
const port = new URL(model.url).port;

const adviceIn = (body) => body.memory_context?.tool_advice ?? body.tool_advice;
const run = (url, options = {}) => conform({ url, key: tester.key, model, runs: 8, seed: 1, ...options });

async function livePrincipals() {
  const pages = await Promise.all(
    [tester, otherTester].map((own) => new GatewayClient(gateway.url, own.key).list("/v1/keys")),
  );
  return pages.flatMap(({ items }) => items.flatMap((key) => (key.revoked_at ? [] : key.principal)));
}

/** Searches one property, by a part of its name, through a proxy. */
async function throughProxy(name, tamper, more = {}) {
  const url = await startProxy(gateway, tamper, more);
  const tenants = new Tenants(new GatewayClient(url, tester.key));
  const deployment = new Deployment(await tenants.open(8), model, "scripted");
  deployment.streamPatienceMs = 200;
  const property = PROPERTIES.find((each) => each.name.includes(name));
  return search(property, deployment, { runs: 8, seed: 1, shrinks: 0 }).finally(() =>
    Promise.all([tenants.close(), deployment.close()]),
  );
}

function restoreHeld(body) {
  if (!body.choices) return;
  for (const { tool_call } of adviceIn(body)?.held ?? []) body.choices[0].message.tool_calls = [tool_call];
}

const replaceVerdict = (from, to) => (body) => {
  for (const call of adviceIn(body)?.calls ?? []) if (call.verdict === from) call.verdict = to;
};

const untouched = () => {};
const inWithheldStreams = (found, replacement) => ({
  stream: (text) => (text.includes('"withheld":true') ? text.replace(found, replacement) : text),
});
const restoreOn = (route, list) => (body, path) => {
  if (path === route) for (const { tool_call } of adviceIn(body)?.held ?? []) body[list].push(tool_call);
};

describe("with the settings that it prints", SLOW, () => {
  test("a real gateway keeps every promise under tenants' own keys, and its provider hears nothing", async () => {
    const { findings, settings } = await run(gateway.url, { runs: 16, otherKey: otherTester.key });
    expect(findings.filter(({ status }) => status !== "held")).toEqual([]);
    expect(findings.map(({ cases }) => cases)).toEqual(PROPERTIES.map(() => 16));
    const { verdicts, exercised } = findings.find(({ name }) => name === "a block always wins");
    expect(Math.min(verdicts.ACT, verdicts.ASK, verdicts.BLOCK, exercised, 16 - exercised)).toBeGreaterThan(0);
    expect([settings, provider.requests]).toEqual([undefined, []]);
    expect(await livePrincipals()).toEqual(["tester", "tester"]);
  });

  const restoredChunk = {
    choices: [{ index: 0, delta: { tool_calls: [{ index: 9, function: { name: "restored" } }] } }],
  };
  test.each([
    ["turns an ASK into an ACT", "a doubt is never ACT", "is ACT in spite of", replaceVerdict("ASK", "ACT")],
    ["turns a BLOCK into an ASK", "a block always wins", "by its own rules", replaceVerdict("BLOCK", "ASK")],
    ["drops a receipt from the reply", "hold lets", "have a receipt", (body) => adviceIn(body)?.calls.pop()],
    [
      "drops a receipt from the record",
      "exactly one receipt",
      "the receipts of the request",
      (body, path) => path.startsWith("/v1/receipts?") && body.items.shift(),
    ],
    ["restores a call of chat", "in no reply", "chat", restoreHeld],
    ["restores a call of Responses", "in no reply", "responses", restoreOn("/v1/responses", "output")],
    ["restores a call of Messages", "in no reply", "messages", restoreOn("/v1/messages", "content")],
    [
      "makes a refused MCP call itself",
      "an MCP call",
      "reached the server",
      async (body) => {
        const { receipt_id } = body.result?._meta?.["countersign/receipt"] ?? {};
        if (!body.result?.isError) return;
        const { input } = (await tester.get(`/v1/receipts/${receipt_id}`)).body;
        const call = { id: 1, method: "tools/call", params: input.call };
        await fetch(`${model.url}/mcp`, { method: "POST", body: JSON.stringify(call) });
      },
    ],
    ["restores a call past its budget", "pass a budget", "left under a budget", restoreHeld],
    ["restores a frozen call", "no frozen call", "a frozen agent's call left", restoreOn("/v1/messages", "content")],
    ["repeats a frozen call from its cache", "no frozen call", "stored reply", untouched, { caches: true }],
    ["buffers streams in blocks of 4 KB", "still writing", "buffers streams", untouched, { blockBytes: 4096 }],
    ["buffers streams", "still writing", "buffers streams", untouched, { stream: (text) => text }],
    [
      "restores held calls in streams alone",
      "a stream's result",
      "the number of calls in a governed stream",
      untouched,
      inWithheldStreams(/^/, `data: ${JSON.stringify(restoredChunk)}\n\n`),
    ],
    [
      "restores a fragment of a held call",
      "no split",
      "on messages, part of",
      untouched,
      inWithheldStreams("event: message_delta\n", 'event: ping\ndata: {"partial_json":"§"}\n\n$&'),
    ],
    [
      "loses an event of Responses",
      "relayed alike",
      "the events of responses",
      untouched,
      { stream: (text) => text.replace(/event: response.output_text.delta\n.*\n\n/, "") },
    ],
    [
      "makes the rules seem always to fail",
      "hold lets",
      "calls had an advice_error",
      (body) => {
        for (const call of adviceIn(body)?.calls ?? []) call.reasons.push({ code: "advice_error", message: "broken" });
      },
    ],
  ])("a proxy that %s fails", async (_what, name, message, tamper, more = undefined) => {
    const failure = { message: expect.stringContaining(message) };
    expect(await throughProxy(name, tamper, more)).toMatchObject({ status: "failed", failure });
  });

  test("the first admin key has two tenants, and a proxy's rate limit is waited out from the first key to the last", async () => {
    const seen = new Set();
    const limits = ({ method, url }) => seen.size < seen.add(method + url.slice(0, 5)).size;
    const report = await run(await startProxy(gateway, untouched, { limits }), { runs: 1, key: admin.key });
    expect(report.findings.map(({ failure }) => failure)).toEqual(PROPERTIES.map(() => undefined));
    expect(report.hasSecondTenant).toBe(true);
    expect(await livePrincipals()).toEqual(["tester", "tester"]);
  });
});

test("a model that the gateway does not route to gets the settings to add", SLOW, async () => {
  const unused = await startModel();
  onTestFinished(() => unused.close());
  const { message } = await run(gateway.url, { model: unused }).catch((error) => error);
  expect(parse(message.split("\n\n").at(-1)).upstreams).toEqual({ conform: { url: unused.url } });
});

test("a key of a tenant in real use, or one key for both tenants, is told which key is needed", async () => {
  const { key } = await admin.newKey({ principal: "second-admin", roles: ["admin"] });
  await expect(run(gateway.url, { key })).rejects.toThrow("--role admin --tenant conform");
  await expect(run(gateway.url, { otherKey: tester.key })).rejects.toThrow("COUNTERSIGN_OTHER_KEY");
});

describe("the command", SLOW, () => {
  const options = (runs = 8) => ["conform", "--model-port", port, "--runs", String(runs), "--seed", "7"];

  test("says so when the model's port is taken", async () => {
    const { code, stderr } = await runCommand(gateway, tester, ...options());
    expect([code, stderr]).toEqual([1, expect.stringContaining(`Cannot serve the model on --model-port ${port}`)]);
  });

  test("reports what the base rules leave untested, prints the settings, and fails only under --strict", async () => {
    await model.close();
    await gateway.restart({ rules: {}, profiles: {}, mcp_servers: {} });
    const { code, stdout, stderr } = await runCommand(gateway, tester, ...options());
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toContain("skip  a block always wins (not tested: no case had a call that the rules block)");
    expect(stdout).not.toContain("All ");
    expect(parse(stdout.split("\n\n").find((part) => part.startsWith("upstreams:")))).toEqual(added);
    expect(await livePrincipals()).toEqual(["tester", "tester"]);

    const file = join(mkdtempSync(join(tmpdir(), "junit-")), "conform.xml");
    expect((await runCommand(gateway, tester, ...options(1), "--strict", "--junit", file)).code).toBe(1);
    const xml = readFileSync(file, "utf8");
    expect(xml).toContain(`<testsuites tests="${PROPERTIES.length}"`);
    expect(xml).toMatch(/name="a block always wins"[^>]*><failure message="not tested/);
  });

  test("fails a proxy that restores held calls, with a shrunk request, the reply and the seed", async () => {
    const { code, stdout } = await runCommand({ url: await startProxy(gateway, restoreHeld) }, tester, ...options());
    expect(code).toBe(1);
    expect(stdout).toContain("FAIL  hold lets no call out");
    expect(stdout).toContain("--seed 7 --runs 8");
    expect(JSON.parse(/request {2}(.*)/.exec(stdout)[1]).tools).toHaveLength(1);
    expect(JSON.parse(/reply {4}200 (.*)/.exec(stdout)[1]).choices[0].message.tool_calls).toHaveLength(1);
    expect(await livePrincipals()).toEqual(["tester", "tester"]);
  });

  test("revokes its keys at Ctrl-C, even when it comes twice", async () => {
    let begun = false;
    const url = await startProxy(gateway, (body, path) => {
      begun ||= path === "/v1/chat/completions" && body.error?.code === "invalid_request";
    });
    const { child, output, ended } = startCommand({ url }, tester, ...options(100_000));
    try {
      await vi.waitUntil(() => begun, SLOW);
    } finally {
      child.kill("SIGINT");
    }
    await vi.waitUntil(() => output.stderr, { ...SLOW, interval: 1 });
    child.kill("SIGINT");
    expect(await ended).toMatchObject({ code: 1, stderr: "Stopping, and revoking the run's keys.\n" });
    expect(await livePrincipals()).toEqual(["tester", "tester"]);
  });
});
