import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { toolCall } from "../src/testing/script.ts";
import { openCodex, openOpencode } from "./support/agents.ts";
import { useGatewayFor } from "./support/connect.ts";
import { DONE, GAVE_UP } from "./support/provider.ts";

/** How long the approver takes. Both agents give up on a silent stream after five minutes. */
const HOLD_MS = Number(process.env.CLIENTS_HOLD_SECONDS ?? 0) * 1000;

const COMMAND = "echo ran >> runs.txt";
const script = `await tools.exec_command(${JSON.stringify({ cmd: COMMAND })});`;
const CALLS = {
  "Use exec_command": () => toolCall("exec_command", { cmd: COMMAND }),
  "Use bash": () => toolCall("bash", { command: COMMAND }),
  "Use a script": () => ({ ...toolCall("exec"), type: "custom", custom: { name: "exec", input: script } }),
  "Use a patch": () => {
    const input = "*** Begin Patch\n*** Add File: runs.txt\n+ran\n*** End Patch\n";
    return { ...toolCall("apply_patch"), type: "custom", custom: { name: "apply_patch", input } };
  },
};
const callFor = (said) => Object.entries(CALLS).find(([words]) => said.includes(words))?.[1]();
function callAfter(refusal) {
  if (!refusal.includes("^echo other")) return undefined;
  const command = "echo other >> runs.txt";
  return refusal.includes("bash") ? toolCall("bash", { command }) : toolCall("exec_command", { cmd: command });
}
const { gateway, openTenant } = await useGatewayFor(["codex", "opencode"], callFor, callAfter);

async function open(client, variant, launch) {
  const tenant = await openTenant(client, variant);
  const agent = await { codex: openCodex, opencode: openOpencode }[client]({
    url: gateway.url,
    key: tenant.key,
    ...launch,
  });
  const runs = () => readFile(join(agent.folder, "runs.txt"), "utf8").catch(() => "");
  return { ...tenant, ...agent, runs };
}

const paths = () => gateway.model.requests.map(({ path }) => path.split("?")[0]);

describe.each([
  ["Codex", "codex", undefined, "Use exec_command", "/v1/responses"],
  ["opencode on Responses", "opencode", "openai/gpt-5.5", "Use bash", "/v1/responses"],
  ["opencode on Messages", "opencode", "anthropic/claude-sonnet-4-6", "Use bash", "/v1/messages"],
])("%s", (_name, client, model, prompt, path) => {
  test("runs an allowed command", async () => {
    const { say, runs, verdicts } = await open(client, "allowed", { model });
    expect(await say(prompt)).toContain(DONE);
    expect([await runs(), await verdicts(), paths()]).toEqual(["ran\n", ["ACT"], [path, path]]);
  });

  test("waits for approval, and runs the command once", { timeout: HOLD_MS + 120_000 }, async () => {
    const { say, runs, pending, vote } = await open(client, "held", { model });
    const saying = say(prompt);
    await Promise.race([saying, pending()]);
    await sleep(HOLD_MS);
    expect(await runs()).toBe("");
    await vote("approve");
    expect(await saying).toContain(DONE);
    expect([await runs(), paths()]).toEqual(["ran\n", [path, path]]);
  });

  test("runs a held command when told to go on after its approval", async () => {
    const { say, runs, pending, vote } = await open(client, "heldAtOnce", { model });
    expect(await say(prompt)).toContain(`is pending (hold ${(await pending()).id})`);
    await vote("approve");
    expect(await runs()).toBe("");
    expect(await say(prompt, { goOn: true })).toContain(DONE);
    expect(await runs()).toBe("ran\n");
  });

  test("runs the command that the model gives in the place of a refused one", async () => {
    const { say, runs } = await open(client, "limited", { model });
    expect(await say(prompt)).toContain(DONE);
    expect(await runs()).toBe("other\n");
  });

  test("never runs a blocked command, finishes its turn, and takes another", async () => {
    const { say, runs, verdicts } = await open(client, "blocked", { model });
    expect(await say(prompt)).toContain(GAVE_UP);
    expect(await say("Thank you", { goOn: true })).toContain(DONE);
    expect(gateway.model.requests.at(-1).text).toContain(GAVE_UP);
    expect([await runs(), await verdicts()]).toEqual(["", ["BLOCK"]]);
  });
});

describe("Codex", () => {
  test("applies an allowed patch, on a model that would otherwise ask for a hosted search", async () => {
    const { say, runs } = await open("codex", "allowed", { model: "gpt-5.5" });
    expect(await say("Use a patch")).toContain(DONE);
    expect(await runs()).toBe("ran\n");
  });

  test("in code mode has its script held, although the profile allows every tool", async () => {
    const { say, runs, pending, vote } = await open("codex", "allowed", { codeMode: true });
    const saying = say("Use a script");
    expect(await Promise.race([saying, pending()])).toMatchObject({
      verdict: "ASK",
      reasons: [{ code: "calls_hidden" }],
    });
    expect(await runs()).toBe("");
    await vote("approve");
    expect(await saying).toContain(DONE);
    expect(await runs()).toBe("ran\n");
  });
});
