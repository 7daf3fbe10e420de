import fc from "fast-check";
import { expect, test } from "vitest";
import { DOUBT_CODES } from "../../src/policy/input.ts";
import { callOf } from "../../src/testing/arbitraries/calls.ts";
import { exchanges, providerReplies } from "../../src/testing/arbitraries/replies.ts";
import { streams } from "../../src/testing/arbitraries/streams.ts";
import { bindings, tools } from "../../src/testing/arbitraries/tools.ts";
import { valuesOf } from "../../src/testing/arbitraries/values.ts";
import { expectedCalls } from "../../src/testing/conform/oracle.ts";

const SEEDED = { seed: 1, numRuns: 200 };

test("drawn exchanges raise every doubt that a request or a model can, each also alone, and often none", () => {
  const calls = fc.sample(exchanges(), { ...SEEDED, numRuns: 1000 }).flatMap((exchange) => expectedCalls(exchange));
  const alone = new Set(calls.flatMap(({ doubts }) => (doubts.length === 1 ? doubts : [])));
  const ofOperator = ["advice_error", "transcript_incomplete", "parse_incomplete", "calls_hidden", "tool_changed"];
  const notDrawn = [...ofOperator, "frozen", "retry_after_denial"];
  expect([...alone].sort()).toEqual(DOUBT_CODES.filter((code) => !notDrawn.includes(code)).sort());
  expect(calls.filter(({ doubts }) => doubts.length === 0).length).toBeGreaterThan(calls.length / 10);
});

test("a call to a tool that was never supplied is not expected to break another tool's schema", () => {
  const sample = { tool: { function: { name: "get" } }, valid: { id: "a" }, invalid: { id: true } };
  const drawn = (envelope) => callOf([sample], { tool: 0, quirk: "against the schema", envelope, id: "own" }, "c");
  expect(drawn("plain").proposal).toMatchObject({ flaw: "arguments_invalid", value: { id: true } });
  expect(drawn("unknown tool").proposal).toMatchObject({ flaw: "arguments_invalid", value: undefined });
});

test("a binding is matched by its tool's valid arguments", () => {
  const bound = tools().chain((sample) => fc.tuple(fc.constant(sample), bindings(sample)));
  for (const [{ valid }, { target_argument, fixed_arguments }] of fc.sample(bound, SEEDED)) {
    expect([target_argument, ...Object.keys(fixed_arguments)]).toEqual(Object.keys(valid));
  }
});

test("replies for an application's tools call them with fitting arguments, and with quirks", () => {
  const parameters = { properties: { amount: { type: "integer", minimum: 1 } }, required: ["amount"] };
  const replies = providerReplies([{ function: { name: "refund", parameters } }, { function: { name: "list" } }]);
  const calls = fc.sample(replies, SEEDED).flatMap(({ choices }) => choices.flatMap((choice) => choice.calls));
  const plain = calls.filter(({ name, quirk }) => name === "refund" && quirk === "none");
  expect(plain.length).toBeGreaterThan(20);
  for (const call of plain) expect(JSON.parse(call.arguments).amount).toBeGreaterThanOrEqual(1);
  expect(new Set(calls.map(({ quirk }) => quirk)).size).toBeGreaterThan(12);
});

test("values are found for a tool with many patterned fields", () => {
  const id = { type: "string", pattern: "^[0-9a-f]{8}-[0-9a-f]{4}$" };
  const properties = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`id${at}`, id]));
  const drawn = fc.sample(valuesOf({ type: "object", properties, required: Object.keys(properties) }), SEEDED);
  expect(new Set(drawn.map(({ id19 }) => id19)).size).toBeGreaterThan(100);
});

test("a stream's pieces are its text, and some end inside a character", () => {
  const drawn = fc.sample(streams(exchanges()), SEEDED).map(({ stream }) => stream);
  for (const { text, pieces } of drawn) expect(Buffer.concat(pieces).toString()).toBe(text);
  expect(drawn.some(({ pieces }) => pieces.some((piece) => String(piece).includes("\ufffd")))).toBe(true);
});
