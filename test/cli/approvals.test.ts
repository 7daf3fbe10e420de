import { spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { toolCall } from "../../src/testing/script.ts";
import { MAIN, runCommand, startCommand } from "../support/command.ts";
import { refund, useDesk } from "../support/desk.ts";
import { program } from "../support/needs.ts";

const openDesk = await useDesk();
const eventually = (check) => vi.waitFor(check, { timeout: 30_000 });

async function open() {
  const desk = await openDesk();
  return { ...desk, run: (who, ...args) => runCommand(desk.gateway, who, "approvals", ...args) };
}

test("list shows pending holds as a table, and any status as JSON", async () => {
  const { run, lead, hold } = await open();
  const [[pending], [blocked]] = [await hold([refund(240)]), await hold([refund(900)])];
  const lines = (await run(lead, "list")).stdout.trimEnd().split("\n");
  expect(lines.map((line) => line.split(/ {2,}/))).toEqual([
    ["ID", "STATUS", "TOOL", "REQUESTER", "NEEDS", "LEFT", "ARGUMENTS"],
    [pending.id, "pending", "issue_refund", "support-bot", "2", expect.stringMatching(/m$/), pending.arguments],
  ]);
  const { items } = JSON.parse((await run(lead, "list", "--status", "all", "--json")).stdout);
  expect(items).toEqual([blocked, pending]);
});

test("approve shows the call, and two people carry it", async () => {
  const { run, lead, controller, hold } = await open();
  const [held, sibling] = await hold([refund(240), refund(150)]);
  const first = await run(lead, "approve", held.id, "--comment", "checked");
  expect(first.code).toBe(0);
  for (const part of [
    "amount: 240",
    held.call_digest,
    "Please refund my order.",
    sibling.id,
    "needs 1 more approval",
  ]) {
    expect(first.stdout).toContain(part);
  }
  const second = await run(controller, "approve", held.id, "--digest", held.call_digest, "--json");
  expect(JSON.parse(second.stdout)).toMatchObject({ status: "approved", votes: [{ comment: "checked" }, {}] });
});

test("each kind of refusal has its exit code, and casts no vote", async () => {
  const { run, gateway, lead, newKey, hold, read } = await open();
  const [held] = await hold([refund(240)]);
  const refusals = [
    [1, "/status", lead, "list", "--status", "waiting"],
    [1, "http or https", lead, "list", "--url", "gateway"],
    [2, "COUNTERSIGN_KEY", { key: "" }, "list"],
    [2, "groups finance", await newKey("engineer", ["approver"]), "approve", held.id],
    [3, "rcpt_0", lead, "show", "rcpt_0"],
    [3, "not an id", lead, "show", "events"],
    [4, "call_digest", lead, "approve", held.id, "--digest", ""],
    [5, "Cannot reach a gateway", lead, "watch", "--url", gateway.model.url],
  ];
  for (const [code, message, ...command] of refusals) {
    expect(await run(...command)).toMatchObject({ code, stderr: expect.stringContaining(message) });
  }
  expect((await read(held.id)).votes).toEqual([]);
});

test("show --wait tells a script the decision", async () => {
  const { run, agent, lead, controller, hold, vote } = await open();
  const [approved] = await hold([refund(240)]);
  const [denied] = await hold([refund(150)]);
  expect((await run(agent, "show", approved.id, "--wait", "1")).code).toBe(6);
  const waits = [approved, denied].map(({ id }) => run(agent, "show", id, "--wait", "50"));
  await run(lead, "deny", denied.id, "--comment", "already paid");
  for (const voter of [lead, controller]) await vote(voter, approved);
  expect(await Promise.all(waits)).toMatchObject([
    { code: 0 },
    { code: 7, stdout: expect.stringContaining("finance-lead denied: already paid") },
  ]);
});

const script = process.platform === "linux" && program("script");

test.skipIf(!script).each([
  ["y\n", "\n", 0],
  ["y", "\n", 0],
  ["n\n", "y\n", 1],
])("at a terminal, %j typed before the call is shown is no answer", async (early, answer, votes) => {
  const { gateway, lead, hold, read } = await open();
  const [held] = await hold([refund(240)]);
  const env = { COUNTERSIGN_URL: gateway.url, COUNTERSIGN_KEY: lead.key, NODE: process.execPath, MAIN };
  const terminal = spawn(script, ["-qec", `"$NODE" "$MAIN" approvals approve ${held.id}`, "/dev/null"], { env });
  onTestFinished(() => void terminal.kill());
  const closed = once(terminal, "close");
  let shown = "";
  terminal.stdout.on("data", (text) => (shown += text));
  terminal.stdin.write(early);
  await eventually(() => expect(shown).toContain("[y/N]"));
  expect(shown).toContain("What you typed before the call was shown is ignored.");
  terminal.stdin.write(answer);
  await closed;
  expect((await read(held.id)).votes).toHaveLength(votes);
});

test("no hidden character reaches the terminal, and no number or key is lost", async () => {
  const { run, lead, hold } = await open();
  const text = '{"amount":1,"amount":240,"id":12345678901234567891,"to":"a\u202Eb\u009B2J\\nTool  get_order"}';
  const [held] = await hold([toolCall("issue_refund", text)], "\u001B[2Jhello\nVerdict  ACT");
  const [shown, listed, json] = await Promise.all([
    run(lead, "show", held.id),
    run(lead, "list", "--status", "all"),
    run(lead, "show", held.id, "--json"),
  ]);
  for (const { stdout } of [shown, listed, json]) expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  for (const part of [
    "<U+001B>[2J",
    "a<U+202E>b",
    "12345678901234567891",
    "1  (repeated key)",
    "240  (repeated key)",
  ]) {
    expect(shown.stdout).toContain(part);
  }
  expect(shown.stdout.match(/^(Tool|Verdict) /gm)).toHaveLength(2);
  expect(JSON.parse(json.stdout).arguments).toBe(text);
});

test("watch prints each change, and misses none across a restart", async () => {
  const { gateway, lead, hold, vote, restart } = await open();
  const { child, output, ended } = startCommand(gateway, lead, "approvals", "watch", "--json");
  onTestFinished(() => child.kill("SIGKILL"));
  await eventually(() => expect(output.stderr).toContain("Watching"));
  // Paused, so that the changes are certain to happen while it is away.
  child.kill("SIGSTOP");
  await restart();
  const [held] = await hold([refund(240)]);
  await vote(lead, held, "deny");
  child.kill("SIGCONT");
  await eventually(() => expect(output.stdout).toContain("approval.denied"));
  child.kill("SIGINT");
  const { code, stdout } = await ended;
  expect(code).toBe(0);
  expect(stdout.trim().split("\n").map(JSON.parse)).toMatchObject([
    { id: expect.any(String), type: "approval.pending", data: { id: held.id } },
    { type: "approval.denied" },
  ]);
});
