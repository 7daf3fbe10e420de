import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { valuesOf } from "../../src/testing/arbitraries/values.ts";
import { folderHints } from "../../src/workbench/check/hints.ts";

const RULES = `package countersign

block contains "too long" if count(input.call.arguments.text) > data.length

block contains "too many" if count(input.call.arguments.cc) > 25

block contains "too warm" if input.call.arguments.celsius > -18

block contains "too late" if input.call.arguments.day <= data.closed

block contains "too generous" if input.call.arguments.cents > data.dollars * 100

block contains "too heavy" if {
	limit := data.loads[input.call.arguments.vehicle]
	input.call.arguments.kilos > limit
}

block contains "no room" if {
	limit := input.call.arguments.boxes
	too_many(limit)
}

too_many(x) if x > 900
`;

const dir = mkdtempSync(join(tmpdir(), "policy-"));
afterAll(() => rmSync(dir, { recursive: true }));
writeFileSync(join(dir, "policy.rego"), RULES);
const data = { length: 160, closed: "2026-03-31", dollars: 75, loads: { van: 1200, truck: 7000 } };
writeFileSync(join(dir, "data.json"), JSON.stringify(data));
const hintsFor = folderHints(dir, []);

const integer = { type: "integer" };
test.each([
  ["a text's length", "text", { type: "string" }, (text) => text.length === 160],
  ["a list's length", "cc", { type: "array", items: { type: "string" } }, (cc) => cc.length === 25],
  ["a negative number", "celsius", integer, (celsius) => celsius === -18],
  ["the day after a date", "day", { type: "string", format: "date" }, (day) => day === "2026-04-01"],
  ["a product", "cents", integer, (cents) => cents === 7500],
  ["a limit in a local variable", "kilos", integer, (kilos) => kilos === 7000],
  ["a limit in a function", "boxes", integer, (boxes) => boxes === 900],
])("200 draws reach the boundary of %s, whatever the seed", (_kind, name, own, isAtBoundary) => {
  const schema = { type: "object", properties: { [name]: own }, required: [name] };
  const neverThere = fc.property(valuesOf(schema, hintsFor(schema)), (args) => !isAtBoundary(args[name]));
  for (let seed = 0; seed < 30; seed++) {
    expect(fc.check(neverThere, { seed, numRuns: 200, endOnFailure: true }).failed).toBe(true);
  }
});
