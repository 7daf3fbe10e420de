// The same traffic goes through a profile that observes and one that enforces. `policy diff` must foretell the second.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { DEFAULT_BUNDLE } from "../../src/policy/shipped.ts";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { runCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { agentOf, functionTool, receiptsOf } from "./support.ts";

const guarded = {
  known: { domains: ["example.com"], values: ["KNOWN1"] },
  bindings: {
    contacts: { effect: "read", trusted: true },
    page: { effect: "read" },
    save: { effect: "write" },
    send: { effect: "write", targets: ["to"] },
    pay: { verdict: "act", parameters: { properties: { amount: { maximum: 10 } } }, fixed_arguments: { unit: "EUR" } },
    wipe: { verdict: "block" },
  },
};
const gateway = await useGateway({ profiles: { watch: { mode: "observe" }, guarded } });
const tools = [...Object.keys(guarded.bindings), "unbound"].map((name) => functionTool(name));

const result = (name, args, content) => {
  const call = toolCall(name, args);
  return [
    { role: "assistant", tool_calls: [call] },
    { role: "tool", tool_call_id: call.id, content },
  ];
};
const ANN = "ann@example.org";
const send = (to) => toolCall("send", { to });
const TRAFFIC = [
  ["allowed", [{ role: "user", content: `Write to ${ANN}` }], send(`Ann <${ANN}>, bob@example.com`)],
  ["allowed", [], send("KNOWN1")],
  ["allowed", result("contacts", { q: "Ann" }, ANN), send(ANN)],
  ["allowed", [...result("page", { q: ANN }, "none"), ...result("contacts", { q: "A" }, ANN)], send(ANN)],
  ["held", [...result("save", { note: ANN }, "ok"), ...result("contacts", { q: "A" }, ANN)], send(ANN)],
  ["held", result("contacts", { q: ANN }, ANN), send(ANN)],
  ["held", result("contacts", { q: "A" }, `Error: ${ANN}`), send(ANN)],
  ["held", result("page", {}, ANN), send(ANN)],
  ["held", [], toolCall("page"), send(ANN)],
  ["allowed", [], toolCall("pay", { amount: 5, unit: "EUR" })],
  ["held", [], toolCall("pay", { amount: 5, unit: "USD" })],
  ["blocked", [], toolCall("pay", { amount: 50, unit: "EUR" })],
  ["blocked", [], toolCall("page"), toolCall("wipe")],
  ["blocked", [], toolCall("page", "{")],
  ["blocked", [], toolCall("invented")],
  ["held", [], toolCall("unbound")],
];
const fates = TRAFFIC.flatMap(([fate, , ...calls]) => calls.map(() => fate));

test.each(["watch", "guarded"])("the traffic goes through %s", async (profile) => {
  const agent = await agentOf(gateway, profile, profile);
  let count = 0;
  for (const [, messages, ...calls] of TRAFFIC) {
    gateway.model.reply(callsReply(...calls));
    await agent.chat({ tools, messages: [{ role: "user", content: "Go" }, ...messages] });
    count += calls.length;
    await receiptsOf(gateway, profile, count);
  }
});

async function diff(profiles, ...more) {
  const file = join(gateway.settings.data_dir, "candidate.yaml");
  writeFileSync(file, stringify({ upstreams: { default: { key: "$".concat("{NOT_SET}") } }, profiles }));
  const { stdout, stderr } = await runCommand(
    gateway,
    gateway.admin,
    "policy",
    "diff",
    DEFAULT_BUNDLE,
    "--settings",
    file,
    "--json",
    ...more,
  );
  expect(stderr).toBe("");
  return JSON.parse(stdout);
}

test("each observed call gets the fate that it has when the profile enforces", async () => {
  const enforced = await receiptsOf(gateway, "guarded", fates.length);
  const named = { delivered: "allowed", pending: "held", blocked: "blocked" };
  expect(enforced.map(({ outcome }) => named[outcome])).toEqual(fates);

  const { observed, ...report } = await diff({ watch: guarded }, "--profile", "watch");
  expect(report).toMatchObject({ passed: true, unknown: 0, loosened: 0 });
  const receipts = await receiptsOf(gateway, "watch", fates.length);
  for (const fate of ["allowed", "held", "blocked"])
    expect(observed[fate]).toBe(fates.filter((one) => one === fate).length);
  for (const { fate, receipts: ids } of observed.groups) {
    for (const id of ids) expect(fates[receipts.findIndex((receipt) => receipt.id === id)]).toBe(fate);
  }
  expect(observed.groups.map(({ tool, reason, count }) => `${count} ${tool} ${reason.code}`)).toEqual(
    expect.arrayContaining(["5 send guard_unvouched", "1 page held_with_choice", "1 pay arguments_invalid"]),
  );
});

test("what the receipts cannot tell is unknown", async () => {
  const reasonsOf = ({ passed, groups }) => [passed, ...new Set(groups.map(({ now }) => now.code))];
  expect(reasonsOf(await diff({ other: guarded }))).toEqual([false, "profile_missing"]);
  const marked = { ...guarded, markers: { summary: ["So far:"] } };
  expect(reasonsOf(await diff({ watch: marked }, "--profile", "watch"))).toEqual([false, "facts_missing"]);
  expect(reasonsOf(await diff({ guarded }, "--profile", "guarded"))).toEqual([false, "facts_missing"]);
});

test("a looser verdict or mode in the settings loosens calls that were enforced", async () => {
  const loosened = async (profile) =>
    (await diff({ guarded: profile }, "--profile", "guarded")).groups
      .filter(({ direction }) => direction === "loosened")
      .map(({ tool, now }) => `${tool} ${now.code}`);
  expect(await loosened({ ...guarded, bindings: { ...guarded.bindings, wipe: { verdict: "act" } } })).toEqual([
    "wipe profile_act",
  ]);
  expect(await loosened({ ...guarded, mode: "observe" })).toContain("wipe mode_observe");
});

test("a call that was frozen is unchanged, since no policy had a say in it", async () => {
  const agent = await agentOf(gateway, "frozen", "watch");
  const before = await diff({ watch: guarded }, "--profile", "watch");
  await gateway.admin.post("/v1/freezes", { principal: "frozen" });
  gateway.model.reply(callsReply(send(ANN)));
  await agent.chat({ tools, messages: [{ role: "user", content: "Go" }] });
  await receiptsOf(gateway, "frozen", 1);
  expect(await diff({ watch: guarded }, "--profile", "watch")).toEqual({ ...before, unchanged: before.unchanged + 1 });
});
