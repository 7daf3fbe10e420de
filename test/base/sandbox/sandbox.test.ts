import { fileURLToPath } from "node:url";
import { afterEach, expect, test } from "vitest";
import { createLog } from "../../../src/base/log.ts";
import { Sandbox } from "../../../src/base/sandbox/sandbox.ts";

const FOR_EVER = Number.POSITIVE_INFINITY;
const opened = [];

function open(budgetMs = 200, file = "worker.js") {
  const entry = fileURLToPath(new URL(file, import.meta.url));
  const sandbox = new Sandbox({ entry, budgetMs, heapMb: 160, log: createLog("silent") });
  opened.push(sandbox);
  return sandbox;
}

/** Each task's output, or the kind of its failure. */
const results = (...runs) => Promise.all(runs.map((run) => run.catch((error) => error.kind)));

afterEach(() => Promise.all(opened.splice(0).map((sandbox) => sandbox.close())));

test("every task gets its own output, across batches and lanes", async () => {
  const sandbox = open();
  const inputs = Array.from({ length: 3000 }, (_, index) => index);
  const runs = inputs.map((input) => sandbox.run("echo", input, `lane-${input % 7}`));
  expect(sandbox.pending).toBe(3000);
  expect(await Promise.all(runs)).toEqual(inputs);
  expect(sandbox.pending).toBe(0);
});

test("an endless task times out alone, is told to recover, and keeps its worker", async () => {
  const sandbox = open();
  const thread = await sandbox.run("thread", null, "a");
  const runs = [sandbox.run("echo", 1, "a"), sandbox.run("spin", FOR_EVER, "a"), sandbox.run("echo", 2, "a")];
  expect(await results(...runs)).toEqual([1, "timeout", 2]);
  expect(await sandbox.run("recoveries", null, "a")).toBe(1);
  expect(await sandbox.run("thread", null, "a")).toBe(thread);
});

test("a task loads outside its budget, and while the worker is busy", async () => {
  const sandbox = open();
  expect(await results(sandbox.run("loaded", 500, "a"), sandbox.run("loaded", -1, "a"))).toEqual([500, "failed"]);
  const loaded = sandbox.run("loaded", 0, "a");
  const busy = results(...Array.from({ length: 5000 }, () => sandbox.run("spin", 2, "b")));
  await loaded;
  expect(sandbox.pending).toBeGreaterThan(0);
  await sandbox.close();
  await busy;
});

test("tasks that pass the budget only together all finish", async () => {
  const sandbox = open(500);
  expect(await results(...Array.from({ length: 12 }, () => sandbox.run("spin", 50, "a")))).toEqual(Array(12).fill(50));
});

test("a task that throws fails with its message and is told to recover", async () => {
  const sandbox = open();
  await expect(sandbox.run("fail", "bare text", "a")).rejects.toMatchObject({ kind: "failed", message: "bare text" });
  expect(await sandbox.run("recoveries", null, "a")).toBe(1);
});

test("a hundred tasks wait for one of another lane's hundred endless ones", async () => {
  const sandbox = open();
  let timedOut = 0;
  for (let count = 0; count < 100; count++) sandbox.run("spin", FOR_EVER, "hostile").catch(() => timedOut++);
  await Promise.all(Array.from({ length: 100 }, () => sandbox.run("spin", 0.1, "innocent")));
  expect(timedOut).toBeLessThanOrEqual(2);
});

test("a task sees the values provided when it was asked for, even in a replacement worker", async () => {
  const sandbox = open();
  sandbox.provide("bundle", "first");
  const runs = [sandbox.run("exit", null, "a"), sandbox.run("read", "bundle", "a")];
  sandbox.provide("bundle", "second");
  runs.push(sandbox.run("read", "bundle", "a"));
  sandbox.withdraw("bundle");
  runs.push(sandbox.run("read", "bundle", "a"));
  expect(await results(...runs)).toEqual(["crashed", "first", "second", undefined]);
});

test.each([
  ["exits", "exit", 200, "crashed"],
  ["runs out of memory", "hoard", 50_000, "crashed"],
  ["cannot be interrupted", "block", 200, "timeout"],
])("a worker that %s is replaced, and only the culprit fails", async (_, task, budgetMs, kind) => {
  const sandbox = open(budgetMs);
  const thread = await sandbox.run("thread", null, "a");
  const runs = [sandbox.run("echo", 1, "a"), sandbox.run(task, 3000, "a"), sandbox.run("echo", 2, "a")];
  expect(await results(...runs)).toEqual([1, kind, 2]);
  expect(await sandbox.run("thread", null, "a")).not.toBe(thread);
});

test("a worker whose time runs out between tasks is replaced, and no task is lost", async () => {
  const sandbox = open();
  const thread = await sandbox.run("thread", null, "a");
  const runs = [sandbox.run("echo", 1, "a"), sandbox.run("unsendable", thread, "a"), sandbox.run("echo", 2, "a")];
  expect(await results(...runs)).toEqual([1, { slow: 0 }, 2]);
});

test("a worker that cannot load fails its tasks", async () => {
  expect(await results(open(200, "missing.js").run("echo", 1, "a"))).toEqual(["crashed"]);
});

test("a value that cannot cross threads fails only its own task", async () => {
  const sandbox = open();
  const runs = [sandbox.run("echo", () => {}, "a"), sandbox.run("uncloneable", null, "a"), sandbox.run("echo", 1, "a")];
  expect(await results(...runs)).toEqual(["failed", "failed", 1]);
});

test("a lane that has filled its share is refused while others are served", async () => {
  const sandbox = open();
  const text = "x".repeat(50 * 1024 * 1024);
  const runs = ["greedy", "greedy", "greedy", "greedy"].map((lane) => sandbox.run("thread", { text }, lane));
  const [first, , , fourth, other] = await results(...runs, sandbox.run("echo", 1, "modest"));
  expect([first, fourth, other]).toEqual([expect.any(Number), "overloaded", 1]);
});

test("closing refuses waiting and later tasks", async () => {
  const sandbox = open();
  const waiting = results(sandbox.run("spin", FOR_EVER, "a"));
  await sandbox.close();
  expect([await waiting, await results(sandbox.run("echo", 1, "a"))]).toEqual([["overloaded"], ["overloaded"]]);
});

test("a tenant whose task timed out moves to a second thread, with its queued tasks, once there is another tenant", async () => {
  const sandbox = open();
  const threadOf = (lane) => sandbox.run("thread", null, lane);
  const shared = await threadOf("slow\na");
  expect(await results(sandbox.run("spin", FOR_EVER, "slow\na"), threadOf("slow\na"))).toEqual(["timeout", shared]);
  await threadOf("quiet\na");
  sandbox.provide("key", "value");
  const queued = [sandbox.run("spin", FOR_EVER, "slow\na"), threadOf("slow\na"), sandbox.run("read", "key", "slow\na")];
  const [spun, moved, read] = await results(...queued);
  expect([spun, moved === shared, read]).toEqual(["timeout", false, "value"]);
  expect(await results(threadOf("slow\nb"), threadOf("quiet\na"))).toEqual([moved, shared]);
});
