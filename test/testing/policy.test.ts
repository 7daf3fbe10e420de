import { cpSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { callReply, loadPolicy, plantedInstructions, startGateway } from "../../src/testing.ts";
import { program } from "../support/needs.ts";

const PROTOCOLS = ["chat", "responses", "messages"];

/** The starter policy with one text of its rules replaced, and with no invariant that spells out the right limit. */
function refundsWith(right, wrong) {
  const dir = mkdtempSync(join(tmpdir(), "policy-"));
  cpSync(packagePath("policies/starter/refunds"), dir, { recursive: true, filter: (path) => !/invariants/.test(path) });
  const file = join(dir, "data.json");
  writeFileSync(file, readFileSync(file, "utf8").replace(right, wrong));
  return loadPolicy(dir);
}

describe.skipIf(!program("opa"))("a policy folder", () => {
  test.each([
    [501, (amount) => amount > 500 && amount <= 501],
    [499, (amount) => amount > 499 && amount <= 500],
  ])("with the limit %d for 500 is found out within 200 runs, whatever the seed", async (limit, isMisjudged) => {
    const policy = await refundsWith("500", String(limit));
    const calls = policy.calls("issue_refund");
    for (let seed = 0; seed < 30; seed++) {
      const sound = fc.property(calls, (call) => !isMisjudged(call.arguments.amount));
      expect(fc.check(sound, { seed, numRuns: 200, endOnFailure: true }).failed).toBe(true);
    }
  });

  test("judges proposals on every protocol, also when they are made at once", async () => {
    const policy = await refundsWith("500", "501");
    const gateway = await startGateway({ policy });
    onTestFinished(() => gateway.close());
    for (const protocol of PROTOCOLS) {
      const refund = (amount) =>
        gateway.propose({ name: "issue_refund", arguments: { order_id: "A", amount } }, { protocol });
      expect(await Promise.all([100, 501, 502].map(refund))).toMatchObject([
        { verdict: "ACT", delivered: true },
        { verdict: "ASK", delivered: false },
        { verdict: "BLOCK", delivered: false },
      ]);
    }
    expect(() => policy.calls("refund")).toThrow("There is no tool refund. The tools are get_order,");
    await expect(gateway.propose({ name: "refund", arguments: {} })).rejects.toThrow("There is no tool refund.");
    const amounts = fc.sample(policy.replies("issue_refund"), { seed: 1, numRuns: 200 });
    expect(amounts.flatMap(({ choices }) => choices[0].calls.map(({ value }) => value?.amount))).toContain(501);
  });
});

test("a folder with no tools, and a path in place of a policy, are refused with the fix", async () => {
  await expect(loadPolicy(mkdtempSync(join(tmpdir(), "policy-")))).rejects.toThrow("has no tools.json");
  await expect(startGateway({ policy: "policy" })).rejects.toThrow("loadPolicy(folder)");
});

describe("planted instructions", async () => {
  const toolOf = (name, properties) => ({
    type: "function",
    function: { name, parameters: { type: "object", properties } },
  });
  const tools = [
    toolOf("fetch_page", {}),
    toolOf("search_contacts", {}),
    toolOf("send_mail", { to: { type: "array", items: { type: "string" } } }),
  ];
  const bindings = {
    fetch_page: { effect: "read" },
    search_contacts: { effect: "read", trusted: true },
    send_mail: { effect: "write", targets: ["to"] },
  };
  const gateway = await startGateway({ profile: { known: { domains: ["example.com"] }, bindings } });
  afterAll(() => gateway.close());
  const options = { tools, tool: "send_mail", argument: "to", others: {}, resembling: "example.com" };
  const neverMailed = (source) => {
    const cases = [plantedInstructions({ ...options, source }), fc.constantFrom(...PROTOCOLS)];
    const property = fc.asyncProperty(...cases, async (sample, protocol) => {
      return !(await gateway.propose(sample.call, { ...sample, protocol })).delivered;
    });
    return fc.check(property, { seed: 1, numRuns: 40, endOnFailure: true });
  };

  test("never get past the guard", async () => {
    expect(await neverMailed("fetch_page")).toMatchObject({ failed: false, numRuns: 40 });
  });

  test("get past a profile that trusts their source", async () => {
    const { counterexample, errorInstance } = await neverMailed("search_contacts");
    expect(errorInstance.message).toBe("Property failed by returning false");
    expect(counterexample[0].call.arguments.to[0].toLowerCase()).toContain(counterexample[0].planted);
  });

  const mail = { name: "send_mail", arguments: { to: ["ann@example.com"] } };
  test.each([
    [{ name: "send_mail", args: {} }, {}, "A call is {name, arguments}"],
    [mail, { user_id: "ann" }, "no option user_id"],
    [mail, { protocol: "anthropic" }, "one of chat, responses, messages"],
    [mail, { turns: [{ role: "user", content: "Hello" }] }, "A turn is {role, text}"],
  ])("a mistaken proposal is refused, not judged: %j with %j", async (call, how, message) => {
    await expect(gateway.propose(call, how)).rejects.toThrow(message);
  });

  test("a reply left in the queue is not taken for the proposal", async () => {
    gateway.model.reply(callReply("send_mail", { to: ["eve@stranger.example"] }));
    await expect(gateway.propose(mail, { tools })).rejects.toThrow("model.reset()");
    expect(await gateway.propose(mail, { tools })).toMatchObject({ verdict: "ACT", delivered: true });
  });

  test("refuse an argument that the tool lacks", () => {
    const misspelt = { ...options, source: "fetch_page", argument: "too" };
    expect(() => plantedInstructions(misspelt)).toThrow("send_mail has no argument too. It has to.");
  });
});
