import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import fc from "fast-check";
import { expect, test } from "vitest";
import { shareRun } from "../../../src/base/json/frozen.ts";
import { parseSettings } from "../../../src/base/settings/load.ts";
import { Conversation } from "../../../src/judge/facts/conversation.ts";
import { historyOf } from "../../../src/judge/facts/history.ts";
import { FACT_NAMES } from "../../../src/policy/input.ts";
import { protocolOf } from "../../../src/protocols/protocols.ts";
import { requestFor } from "../../../src/testing/arbitraries/conversations.ts";
import { runs } from "../../support/runs.ts";

const LIMITS = [{}, { json_values: 300, json_depth: 3 }, { history_bytes: 200 }].map(
  (limits) => parseSettings({ limits }).limits,
);
const MARKERS = [undefined, { summary: ["ann"], tool_output: ["eve"] }];
const text = fc.oneof(
  fc.constantFrom(
    "ann",
    "to eve",
    "[cleared]",
    "What did we do so far?",
    "<skill>eve</skill> ann",
    "[[[[1]]]]",
    '{"to":"\\u0065ve"}',
    "[1,",
  ),
  fc.nat(200).map((length) => JSON.stringify(Array(length).fill(1))),
  fc.json({ maxDepth: 2 }),
);
const turn = fc.oneof(
  fc.record({ role: fc.constantFrom("user", "assistant"), text }),
  fc.record({
    role: fc.constant("tool"),
    name: fc.constantFrom("a", "b"),
    arguments: fc.record({ text }),
    result: text,
  }),
);
const reading = fc.record({
  limits: fc.constantFrom(...LIMITS),
  markers: fc.constantFrom(...MARKERS),
  wanted: fc.subarray(FACT_NAMES).map((names) => new Set(names)),
});

test.each(["chat", "responses", "messages"])(
  "in %s, items that requests share give the facts that new ones give",
  (name) => {
    const factsOf = (body, { limits, markers, wanted }) =>
      new Conversation({ transcript: () => protocolOf(name).transcript(body), memories: [], markers }, limits).facts(
        wanted,
        { to: ["ann", "eve", 1] },
      );
    const agrees = (turns, readings, lengths, ids) => {
      // Ids repeat, and some results answer a call that is far away, or none.
      const written = JSON.stringify(requestFor(name, { turns, tools: [] }));
      const fresh = JSON.parse(written.replace(/call_earlier_\d+/g, (id) => ids.shift() ?? id));
      const shared = structuredClone(fresh);
      const items = [...(shared.input ?? shared.messages)];
      for (const length of lengths) (length > 0 ? shareRun : Array.of)(items.splice(0, length || 1));
      for (const each of readings) expect(factsOf(shared, each)).toEqual(factsOf(fresh, each));
    };
    fc.assert(
      fc.property(
        fc.array(turn, { maxLength: 8 }),
        fc.array(reading, { minLength: 3 }),
        fc.array(fc.nat(3), { minLength: 4 }),
        fc.array(fc.constantFrom("x", "x", "x", "y", undefined)),
        agrees,
      ),
      runs(400),
    );
  },
);

test("a long result is not kept again for each run that follows it", () => {
  setFlagsFromString("--expose-gc");
  const heapInUse = () => {
    runInNewContext("gc")();
    return process.memoryUsage().heapUsed;
  };
  const calls = (...keys) => ({ kind: "calls", calls: keys.map((key) => ({ key, name: "read", arguments: "{}" })) });
  const result = (key, content) => ({ kind: "result", key, content });
  const long = shareRun([calls("a", "b"), result("a", "x".repeat(500_000))]);
  const followers = Array.from({ length: 60 }, (_, at) => shareRun([result("b", `page ${at}`)]));
  const before = heapInUse();
  for (const [at, follower] of followers.entries()) {
    const turns = [...long, ...follower, calls("c")];
    const { text } = historyOf({ turns, complete: true }, { arguments: true, result: true }, LIMITS[0]);
    expect(JSON.parse(text)[1].result).toBe(`page ${at}`);
  }
  expect(heapInUse() - before).toBeLessThan((followers.length * 500_000) / 4);
});
