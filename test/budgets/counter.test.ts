import fc from "fast-check";
import { expect, test } from "vitest";
import { decimalOf, roundToUnits, unitsOf } from "../../src/base/decimal.ts";
import { Counter } from "../../src/judge/budgets/counter.ts";

test.each([
  ["19.990", "19.99", "19.99"],
  ["1e3", "1000", "1000"],
  ["-0", "0", "0"],
  ["9007199254740993", "9007199254740993", "9007199254740993"],
  ["1e-400", "0", "0.000000000000000001"],
  ["0.3333333333333333333", "0.333333333333333333", "0.333333333333333334"],
])("%s lies between %s and %s", (text, down, up) => {
  expect([decimalOf(roundToUnits(text, "down")), decimalOf(roundToUnits(text, "up"))]).toEqual([down, up]);
});

test("a counter never forgets a charge early, keeps it at most 2% longer, and stays small", () => {
  const step = fc.record({ wait: fc.nat(40_000), amount: fc.nat(100), window_seconds: fc.constantFrom(1, 60, 600) });
  const property = fc.property(fc.array(step, { maxLength: 200, size: "max" }), (steps) => {
    const charge = { name: "n", key: "k", limit: "1", over: "ask" as const };
    let now = 1_800_000_000_000.5;
    const first = new Counter(null, now);
    first.add({ ...charge, amount: "0", window_seconds: 1 });
    first.add({ ...charge, amount: "0", window_seconds: 600 });
    let { state } = first.stored();
    const log = [];
    const within = (ms) => unitsOf(String(log.reduce((sum, [at, amount]) => sum + (at > now - ms ? amount : 0), 0)));
    for (const { wait, amount, window_seconds } of steps) {
      now += wait;
      const counter = new Counter(JSON.parse(JSON.stringify(state)), now);
      expect(counter.used(window_seconds)).toBeGreaterThanOrEqual(within(window_seconds * 1000));
      expect(counter.used(window_seconds)).toBeLessThanOrEqual(within(window_seconds * 1020));
      counter.add({ ...charge, amount: String(amount), window_seconds });
      log.push([now, amount]);
      ({ state } = counter.stored());
    }
  });
  fc.assert(property, { seed: 1, numRuns: 30 });

  let state = null;
  for (let now = 0; now < 120_000; now += 97) {
    const counter = new Counter(state, now);
    counter.add({ name: "n", key: "k", limit: "1", over: "ask", amount: "1", window_seconds: 60 });
    ({ state } = counter.stored());
  }
  expect(state.buckets.length).toBeLessThanOrEqual(102);
});
