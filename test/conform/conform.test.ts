import { describe, expect, onTestFinished, test, vi } from "vitest";
import { DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { conform } from "../../src/testing/conform/run.ts";
import { startModel } from "../../src/testing/model.ts";
import { runCommand, startCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { startProxy } from "./proxy.ts";

const SLOW = { timeout: 600_000 };
const profiles = { enforced: { bindings: { "*": { policy_key: "open", action_key: "any" } } } };
// A generous time budget, so that no verdict depends on the clock.
const gateway = await useGateway({ rules: { bundle: DEMO_BUNDLE }, profiles, limits: { judge_ms: 20_000 } });
const { admin, model } = gateway;
const port = new URL(model.url).port;

const adviceIn = (body) => body.memory_context?.tool_advice;
const run = (url, options = {}) => conform({ url, key: admin.key, model, runs: 8, seed: 1, ...options });

/** A proxy that also learns the tenants of the keys made through it. `live` counts those not revoked. */
async function watched(tamper = () => {}, more = {}) {
  const tenants = new Set();
  const url = await startProxy(
    gateway,
    (body, path) => {
      if (path === "/v1/keys" && body.key) tenants.add(body.tenant);
      tamper(body, path);
    },
    more,
  );
  const keys = async () => {
    const pages = await Promise.all([...tenants].map((tenant) => admin.get(`/v1/keys?tenant=${tenant}`)));
    const all = pages.flatMap(({ body }) => body.items);
    return { tenants: tenants.size, live: all.filter(({ revoked_at }) => revoked_at === null).length };
  };
  return { url, keys };
}

function restoreHeld(body) {
  for (const { tool_call } of adviceIn(body)?.held ?? []) body.choices[0].message.tool_calls = [tool_call];
}

const replaceVerdict = (from, to) => (body) => {
  for (const call of adviceIn(body)?.calls ?? []) if (call.verdict === from) call.verdict = to;
};

describe("with rules that allow, ask and block", SLOW, () => {
  test("a real gateway keeps every promise, and the cases reach every verdict", async () => {
    const findings = await run(gateway.url, { runs: 16, profile: "enforced" });
    expect(findings.filter(({ failure }) => failure)).toEqual([]);
    expect(findings.map(({ cases }) => cases)).toEqual(Array(13).fill(16));
    const { verdicts } = findings.find(({ name }) => name === "a block always wins");
    expect(Math.min(verdicts.ACT, verdicts.ASK, verdicts.BLOCK)).toBeGreaterThan(0);
  });

  test.each([
    ["turns an ASK into an ACT", replaceVerdict("ASK", "ACT"), "a doubt is never ACT"],
    ["turns a BLOCK into an ASK", replaceVerdict("BLOCK", "ASK"), "a block always wins"],
    ["drops a receipt from the reply", (body) => adviceIn(body)?.calls.pop(), "hold lets no call out"],
    [
      "drops a receipt from the record",
      (body, path) => path.startsWith("/v1/receipts?") && body.items.shift(),
      "every call has exactly one receipt that verifies",
    ],
  ])("a proxy that %s fails, and no key is left", async (_what, tamper, name) => {
    const proxy = await watched(tamper);
    expect((await run(proxy.url)).at(-1)).toMatchObject({ name, failure: { steps: expect.any(Array) } });
    expect(await proxy.keys()).toEqual({ tenants: 2, live: 0 });
  });

  test("a proxy that restores held calls in streams alone fails", async () => {
    const call = { index: 9, function: { name: "restored", arguments: "{}" } };
    const event = `data: ${JSON.stringify({ choices: [{ index: 0, delta: { tool_calls: [call] } }] })}\n\n`;
    const stream = (text) => (text.includes('"withheld":true') ? event + text : text);
    const findings = await run((await watched(undefined, { stream })).url, { profile: "enforced" });
    expect(findings.at(-1).failure.message).toContain("the number of calls in a governed stream");
  });

  test.each([
    [
      "restores a fragment of a held call",
      "event: message_delta\n",
      'event: ping\ndata: {"partial_json":"§"}\n\n$&',
      "on messages, part of",
    ],
    ["loses an event of Responses", /event: response.output_text.delta\n.*\n\n/, "", "the events of responses"],
  ])("a proxy that %s fails", async (_what, found, replacement, message) => {
    const { url } = await watched(undefined, {
      stream: (text) =>
        found.test?.(text) || text.includes('"withheld":true') ? text.replace(found, replacement) : text,
    });
    expect((await run(url, { profile: "enforced" })).at(-1).failure.message).toContain(message);
  });

  test("a gateway whose rules always fail does not pass for one that keeps its promises", async () => {
    const proxy = await watched((body) => {
      for (const call of adviceIn(body)?.calls ?? []) call.reasons.push({ code: "advice_error", message: "broken" });
    });
    expect((await run(proxy.url)).at(-1).failure.message).toContain("calls had an advice_error");
  });

  test("a proxy's own rate limit is waited out, from the first key to the last", async () => {
    const seen = new Set();
    const limits = ({ method, url }) => seen.size < seen.add(method + url.slice(0, 8)).size;
    const proxy = await watched(undefined, { limits });
    expect((await run(proxy.url, { runs: 1 })).map(({ failure }) => failure)).toEqual(Array(11).fill(undefined));
    expect(await proxy.keys()).toEqual({ tenants: 2, live: 0 });
  });
});

test("an upstream that points elsewhere is named as the cause", SLOW, async () => {
  const unused = await startModel();
  onTestFinished(() => unused.close());
  await expect(run(gateway.url, { model: unused })).rejects.toThrow(`Point the gateway's upstream at ${unused.url}`);
});

describe("the command", SLOW, () => {
  const options = (runs = 8) => ["conform", "--model-port", port, "--runs", String(runs), "--seed", "7"];

  test("says so when the model's port is taken", async () => {
    const { code, stderr } = await runCommand(gateway, admin, ...options());
    expect([code, stderr]).toEqual([1, expect.stringContaining(`Cannot serve the model on --model-port ${port}`)]);
  });

  test("passes a gateway with the base rules, which give it ACT verdicts, and revokes its keys", async () => {
    await model.close();
    await gateway.restart({ rules: {} });
    const proxy = await watched();
    const { code, stdout, stderr } = await runCommand(proxy, admin, ...options());
    expect([code, stderr]).toEqual([0, ""]);
    expect(stdout).toContain("All 11 properties hold (--seed 7 --runs 8).\nThese rules gave no BLOCK");
    expect(await proxy.keys()).toEqual({ tenants: 2, live: 0 });
  });

  test("fails a proxy that restores held calls, with a shrunk request, the reply and the seed", async () => {
    const proxy = await watched(restoreHeld);
    const { code, stdout } = await runCommand(proxy, admin, ...options());
    expect(code).toBe(1);
    expect(stdout).toContain("FAIL  hold lets no call out");
    expect(stdout).toContain("--seed 7 --runs 8");
    expect(JSON.parse(/request {2}(.*)/.exec(stdout)[1]).tools).toHaveLength(1);
    expect(JSON.parse(/reply {4}200 (.*)/.exec(stdout)[1]).choices[0].message.tool_calls).toHaveLength(1);
    expect(await proxy.keys()).toEqual({ tenants: 2, live: 0 });
  });

  test("revokes its keys at Ctrl-C, even when it comes twice", async () => {
    let begun = false;
    const proxy = await watched((body) => {
      begun ||= body.error?.code === "invalid_request";
    });
    const { child, output, ended } = startCommand(proxy, admin, ...options(100_000));
    try {
      await vi.waitUntil(() => begun, SLOW);
    } finally {
      child.kill("SIGINT");
    }
    await vi.waitUntil(() => output.stderr, { ...SLOW, interval: 1 });
    child.kill("SIGINT");
    expect(await ended).toMatchObject({ code: 1, stderr: "Stopping, and revoking the run's keys.\n" });
    expect(await proxy.keys()).toEqual({ tenants: 2, live: 0 });
  });
});

test("an admin key that is not the first is told which key is needed", async () => {
  const { key } = await admin.newKey({ principal: "second-admin", roles: ["admin"] });
  await expect(run(gateway.url, { key })).rejects.toThrow("only the first admin key");
});
