import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { FairSemaphore } from "../../src/base/fair-semaphore.ts";

test("a lane that comes late is served before the rest of a long queue", async () => {
  const semaphore = new FairSemaphore({ total: 1, perLane: 1 });
  const order: string[] = [];
  const run = (lane: string) => semaphore.run(lane, () => setImmediate(order.push(lane)));
  await Promise.all(["busy", "busy", "busy", "quiet"].map(run));
  expect(order).toEqual(["busy", "quiet", "busy", "busy"]);
});

test("a stalled lane holds up no other, and its queue can be refused alone", async () => {
  const semaphore = new FairSemaphore({ total: 2, perLane: 1 });
  const resume = await new Promise((stalled) => semaphore.run("stalled", () => new Promise(stalled)));
  const behind = semaphore.run("stalled", () => "ran");
  await expect(semaphore.run("other", () => Promise.reject(new Error("its own")))).rejects.toThrow("its own");
  expect(await semaphore.run("other", () => "ran")).toBe("ran");
  semaphore.rejectWaiting(new Error("refused"), "stalled");
  await expect(behind).rejects.toThrow("refused");
  expect(semaphore.waiting).toBe(0);
  resume();
  expect(await semaphore.run("stalled", () => "ran")).toBe("ran");
});
