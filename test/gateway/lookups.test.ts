import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { ExactNumber, writeJson } from "../../src/base/json/value.ts";
import { packagePath } from "../../src/base/package.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { checkInvariants } from "../../src/workbench/check/check.ts";
import { LocalJudge } from "../../src/workbench/test/judge.ts";
import { runTests } from "../../src/workbench/test/run.ts";
import { redeem, vote } from "../approvals/desk.ts";
import { exportOf, newAgent, PROFILES } from "../receipts/export-ledger.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { countersign } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { listen } from "../support/listen.ts";
import { program } from "../support/needs.ts";
import { plainBundle } from "../support/plain-bundle.ts";
import { folderOf, rego } from "../workbench/build-folder.ts";

const json = (body) => (response) => response.end(body);
const status = (code, headers) => (response) => response.writeHead(code, headers).end();
let [answer, seen] = [json("{}"), []];
const crm = await listen((request, response) => {
  seen.push(request);
  answer(response);
});
beforeEach(() => {
  [answer, seen] = [json("{}"), []];
});

const origin = crm.url;
const lookup = (path, tool, more) => ({ url: origin + path, tools: [tool], timeout_ms: 20_000, ...more });
const gateway = await useGateway({
  rules: { bundle: fixtureBundle("lookups") },
  profiles: PROFILES,
  lookups: {
    crm: lookup("/customers/{id}", "refund", { headers: { Authorization: "Bearer crm" }, cache_seconds: 600 }),
    finder: lookup("/find?q={id}&limit=1", "search", { max_bytes: 100 }),
    slow: lookup("/slow", "wait", { timeout_ms: 50 }),
  },
});
const agent = await newAgent(gateway);
const approver = await gateway.admin.newKey({ principal: "lead", roles: ["approver"] });

async function assess(name, id, caller = agent) {
  const tool_calls = [{ id: "c", function: { name, arguments: writeJson({ id }) } }];
  const { body } = await caller.post("/v1/tool-calls/assess", { tools: [{ function: { name } }], tool_calls });
  const [{ verdict, reasons }] = body.calls;
  return { said: `${verdict} ${reasons[0].code}: ${reasons[0].message}`, hold: body.held?.[0] };
}

test.each([
  ["plain", json('\ufeff{"flagged": false}'), "ACT"],
  ["flagged", json('{"flagged": true}'), "the customer is flagged"],
  ["absent", status(404), "BLOCK rule_block: no such customer"],
])("rules read the answer for a customer who is %s", async (id, given, expected) => {
  answer = given;
  expect((await assess("refund", id)).said).toContain(expected);
  expect(seen).toMatchObject([{ method: "GET", url: `/customers/${id}`, headers: { authorization: "Bearer crm" } }]);
});

test.each([
  ["refund", "é @a:b&c", "/customers/%C3%A9%20%40a%3Ab%26c"],
  ["refund", new ExactNumber("9007199254740993"), "/customers/9007199254740993"],
  ["search", "../a&limit=9#{id}", "/find?q=..%2Fa%26limit%3D9%23%7Bid%7D&limit=1"],
])("an argument of %s fills only its own place: %j", async (tool, id, path) => {
  await assess(tool, id);
  expect(seen.map(({ url }) => url)).toEqual([path]);
});

test.each(["..", ".", "", "a/b", "a\\b", "%2e%2e", "..;", "a?b", "a\n", null, undefined, [["a"]], "a".repeat(1025)])(
  "nothing is fetched for the path segment %#",
  async (id) => {
    expect((await assess("refund", id)).said).toMatch(/^ASK advice_error: the lookup crm failed: the argument id/);
    expect(seen).toEqual([]);
  },
);

test.each([
  ["search", "the service answered 302", status(302, { location: "/other" })],
  ["search", "the service answered 500", status(500)],
  ["search", "the answer is not JSON", json("<html>")],
  ["search", "the answer repeats a key", json('{"a": 1, "a": 2}')],
  ["search", "the answer is longer than 100 bytes", json(`"${"a".repeat(100)}"`)],
  ["search", "no answer came", (response) => response.destroy()],
  ["wait", "it took longer than 50 ms", (response) => response.write("{")],
])("a call of %s is never ACT when %s", async (tool, why, given) => {
  answer = given;
  expect((await assess(tool, why)).said).toMatch(new RegExp(`^ASK advice_error: the lookup \\w+ failed: ${why}`));
  expect(seen.map(({ url }) => url)).not.toContain("/other");
});

test("a rule that reads a lookup which does not serve the call gives a doubt, and other calls are untouched", async () => {
  const missing = /^ASK advice_error: the rules read input.lookups.crm/;
  expect((await assess("unlisted", "a")).said).toMatch(missing);
  expect((await assess("unlisted_flag", "a")).said).toMatch(missing);
  expect((await assess("refund", "plain", await newAgent(gateway, "other"))).said).toMatch(missing);
  expect((await assess("note", "a")).said).toMatch(/^ACT/);
  expect(seen.filter(({ url }) => url !== "/slow")).toEqual([]);
});

test("an answer is reused while it is cached, and a release asks again", async () => {
  answer = json('{"flagged": true}');
  await assess("refund", "leaving");
  const { hold } = await assess("refund", "leaving");
  expect(seen).toHaveLength(1);
  await vote(approver, hold);
  answer = status(404);
  expect((await redeem(agent, hold)).text).toContain("is now blocked: no such customer");
});

test("a call that was held in an outage is released only once the service answers", async () => {
  answer = status(503);
  const { hold } = await assess("refund", "outage");
  await vote(approver, hold);
  expect((await redeem(agent, hold)).text).toContain("judgement_failed");
  answer = json("{}");
  expect((await redeem(agent, hold)).status).toBe(200);
});

test("verify and diff use the answers in the receipts", { timeout: 60_000 }, async () => {
  answer = status(404);
  await assess("refund", "audited");
  const text = await exportOf(gateway.admin);
  const dir = folderOf({ ledger: text, keys: (await gateway.admin.get("/.well-known/jwks.json")).text });
  const [ledger, keys] = [join(dir, "ledger"), join(dir, "keys")];
  seen = [];
  expect((await countersign(["receipts", "verify", ledger, "--jwks", keys])).stdout).toContain("Verified.");
  const same = await countersign(["policy", "diff", fixtureBundle("lookups"), "--from", ledger, "--json"]);
  expect(JSON.parse(same.stdout)).toMatchObject({ loosened: 0, tightened: 0, unknown: 0 });
  expect(seen).toEqual([]);
  expect(text).not.toContain("Bearer crm");
  if (!program("opa")) return;
  writeFileSync(join(dir, "a.rego"), rego('block contains "owes" if input.lookups.billing.owes'));
  const other = await countersign(["policy", "diff", dir, "--from", ledger]);
  expect([other.code, other.stdout]).toEqual([1, expect.stringContaining("the rules read input.lookups.billing")]);
});

test.each([
  ["https://{id}.example.com/a", "must have a host, with no placeholder"],
  ["https://example.com{id}", "must have a host, with no placeholder"],
  ["https://example.com/a?{id}=1", "in the name of a query parameter"],
  ["https://example.com/{id", "a brace that is no placeholder"],
  ["https://example.com/%2{id}", "inside an escape"],
  ["https://me:pw@example.com/a", "put them in headers"],
])("the settings refuse %s", (url, message) => {
  expect(() => parseSettings({ lookups: { crm: { url, tools: ["a"] } } })).toThrow(message);
});

describe.skipIf(!program("opa"))("the policy commands", { timeout: 60_000 }, () => {
  const call = { name: "refund", arguments: {} };
  const cases = [
    { name: "stated", call, lookups: { crm: { flagged: true } }, expect: "ASK", reasons: ["rule_ask"] },
    { name: "forgotten", call, expect: "ASK" },
  ];
  const files = {
    "a.rego": readFileSync(packagePath("test/fixtures/rules/lookups/lookups.rego"), "utf8"),
    "a.cases.yaml": JSON.stringify({ cases }),
  };

  test("a case states its lookups, and fails without one that is read", async () => {
    const { results } = await runTests(folderOf(files));
    expect(results.map(({ status }) => status)).toEqual(["passed", "failed"]);
  });

  test("a bundle from plain opa build gives the doubt too, and only where its rules read the lookup", async () => {
    const source = `package countersign
import input.lookups as known
block contains "flagged" if { input.call.name == "refund"; known.crm.flagged }
decision := {"block": block, "ask": [], "act": ["anything"], "approval": []}`;
    const judge = await LocalJudge.open(loadBundle(await plainBundle(source)), []);
    const verdict = async (name, lookups) => (await judge.judge({ call: { name, arguments: {} }, lookups })).verdict;
    expect(await verdict("refund", undefined)).toBe("ASK");
    expect(await verdict("refund", { billing: {} })).toBe("ASK");
    expect(await verdict("refund", { crm: { flagged: true } })).toBe("BLOCK");
    expect(await verdict("refund", { crm: {} })).toBe("ACT");
    expect(await verdict("note", undefined)).toBe("ACT");
  });

  test("a check also tries a 404", async () => {
    const invariants = 'package invariants\nviolation contains "nobody" if input.lookups.crm == null';
    const tools = JSON.stringify([{ name: "refund", inputSchema: { type: "object" } }]);
    const rules = rego('ask contains "flagged" if input.lookups.crm.flagged');
    const dir = folderOf({ ...files, "a.rego": rules, "invariants.rego": invariants, "tools.json": tools });
    const found = [];
    for await (const report of checkInvariants(dir, { seed: 1, runs: 20 })) found.push(...report.counterexamples);
    expect(found).toMatchObject([{ invariant: "nobody", trial: { lookups: { crm: null } } }]);
  });

  test.each([
    ['block contains "a" if input.lookups[input.call.name].closed', "names no lookup"],
    ["block contains input.lookups.crm.why if input.lookups.crm.closed", "the message reads input.lookups.crm.why"],
  ])("a build refuses %s", async (rule, message) => {
    await expect(buildBundle(folderOf({ "a.rego": rego(rule) }))).rejects.toThrow(message);
  });
});
