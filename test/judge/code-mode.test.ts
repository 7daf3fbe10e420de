import { expect, test } from "vitest";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";

const act = { verdict: "act" };
const profiles = {
  all: { bindings: { "*": act } },
  glob: { bindings: { "*ex*": act } },
  named: { bindings: { exec: act, execute: act } },
  blocking: { bindings: { "*": { verdict: "block" } } },
};
const gateway = await useGateway({ profiles });

const input = 'await tools.exec_command({ cmd: "ls" })';
const script = (name) => ({ id: "call_1", type: "custom", custom: { name, input } });

async function judged(profile, call) {
  const agent = await gateway.admin.newKey({ principal: profile, roles: ["agent"], profile });
  gateway.model.reply(callsReply(call));
  const tool = { type: call.type, [call.type]: { name: call[call.type].name } };
  const [{ verdict, reasons }] = (await agent.chat({ tools: [tool] })).body.memory_context.tool_advice.calls;
  return [verdict, ...reasons.map(({ code }) => code)];
}

test.each([
  ["Codex's", script("exec")],
  ["one in a namespace", script("tools__exec")],
  ["opencode's", toolCall("execute", { code: input })],
])("a glob does not make a code-mode script ACT: %s", async (_whose, call) => {
  expect(await judged("all", call)).toEqual(["ASK", "calls_hidden"]);
  expect(await judged("glob", call)).toEqual(["ASK", "calls_hidden"]);
  expect(await judged("blocking", call)).toEqual(["BLOCK", "profile_block", "calls_hidden"]);
});

test("a binding under the script's own name does", async () => {
  expect(await judged("named", script("exec"))).toEqual(["ACT", "profile_act"]);
  expect(await judged("named", toolCall("execute", { code: input }))).toEqual(["ACT", "profile_act"]);
});

test.each([
  ["a function named exec", toolCall("exec", { command: "ls" })],
  ["an execute that takes no code", toolCall("execute", { command: "ls" })],
  ["another custom tool", script("apply_patch")],
])("%s is no such script", async (_what, call) => {
  expect(await judged("all", call)).toEqual(["ACT", "profile_act"]);
});
