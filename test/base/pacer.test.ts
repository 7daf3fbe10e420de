import { setImmediate } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pacer } from "../../src/base/pacer.ts";

async function stepsTakenAtOnce(...active) {
  const pacer = new Pacer();
  for (const tenant of active) pacer.noteRequest(tenant);
  let taken = 0;
  const steps = [1, 2, 3].map(() => pacer.turn("large").then(() => taken++));
  await setImmediate();
  const atOnce = taken;
  await Promise.all(steps);
  return atOnce;
}

test("a tenant that is alone takes its steps at once", async () => {
  expect(await stepsTakenAtOnce("large", "large")).toBe(3);
});

test("beside another tenant it takes them one by one, whichever came last", async () => {
  expect(await stepsTakenAtOnce("quiet", "large", "large")).toBe(1);
  expect(await stepsTakenAtOnce("large", "quiet")).toBe(1);
});
