// The calls that a check tries on one tool, and the conversations around them.

import fc, { type Arbitrary } from "fast-check";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import { weighted } from "../../testing/arbitraries/scalars.ts";
import { type Hints, valuesLike } from "../../testing/arbitraries/values.ts";
import type { CaseContext, CaseInput } from "../test/cases.ts";

export interface GeneratedCall {
  args: JsonObject;
  surroundings: CaseContext;
  /** Who wrote the arguments' values earlier in the conversation. */
  speaker: "nobody" | "user" | "tool";
}

export interface RandomCall extends GeneratedCall {
  /** Random numbers: whether to put one of these arguments into an earlier call, into which call, and which argument. */
  choices: [number, number, number];
}

export const argumentsSchema = (parameters: JsonObject | undefined): JsonObject => ({ ...parameters, type: "object" });

/** The schema with any one value free to be absent or of any type, at any depth. */
function relaxed(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(relaxed);
  if (!isObject(schema)) return schema;
  const inner = Object.fromEntries(
    Object.entries(schema).map(([key, member]) => [key, key === "enum" || key === "const" ? member : relaxed(member)]),
  );
  if (!isObject(inner.properties)) return inner;
  const properties = Object.entries(inner.properties).map(([name, own]) => [name, { anyOf: [own, own, {}] }]);
  return { ...inner, properties: Object.fromEntries(properties), required: [], additionalProperties: true };
}

export function randomCalls(
  schema: JsonObject,
  hints: Hints,
  among: CaseContext[],
  options: { talk: boolean; stray: boolean },
): Arbitrary<RandomCall> {
  const strays = options.stray ? valuesLike(relaxed(schema), hints) : undefined;
  const choice = fc.noBias(fc.nat());
  return fc.record({
    args: weighted([3, valuesLike(schema, hints)], [1, strays]).map((value) => (isObject(value) ? value : {})),
    surroundings: fc.constantFrom<CaseContext>({}, ...among),
    speaker: options.talk ? fc.constantFrom("nobody", "user", "tool") : fc.constant("nobody"),
    choices: fc.tuple(choice, choice, choice),
  });
}

/** `base` with one argument as `other` has it, or lacks it. */
export function spliced(base: GeneratedCall, other: JsonObject, choice: number): GeneratedCall {
  const names = Object.keys({ ...base.args, ...other });
  const name = names[choice % names.length];
  const entries = Object.entries({ ...base.args, ...other }).flatMap(([key]) => {
    const from = key === name ? other : base.args;
    return Object.hasOwn(from, key) ? [[key, from[key]]] : [];
  });
  return { ...base, args: Object.fromEntries(entries) };
}

function wordsOf(value: unknown): string[] {
  if (Array.isArray(value) || isObject(value)) return Object.values(value).flatMap(wordsOf);
  return [typeof value === "string" ? value : writeJson(value)];
}

export function caseInputOf(name: string, { args, surroundings, speaker }: GeneratedCall): CaseInput {
  const trial = { call: { name, arguments: args }, ...surroundings };
  if (speaker === "nobody") return trial;
  return {
    ...trial,
    messages: [...(surroundings.messages ?? []), { role: speaker, content: wordsOf(args).join(" ") }],
  };
}
