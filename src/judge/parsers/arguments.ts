// Picks the arguments of a call that its policy wants parsed, and makes `input.parsed` of the results.

import { messageOf } from "../../base/errors.ts";
import { type JsonObject, own, writeJson } from "../../base/json/value.ts";
import { isRetryable } from "../../base/sandbox/protocol.ts";
import type { Sandbox } from "../../base/sandbox/sandbox.ts";
import type { PolicyInput } from "../../policy/input.ts";
import type { Parsed, ParserBindings, ParserName, ParserResult } from "../../policy/parsed.ts";
import { adviceError, type Doubt } from "../doubts.ts";
import { type ParseRequest, type ParserTasks, runParsers } from "./registry.ts";

export type ParserSandbox = Pick<Sandbox<ParserTasks>, "run">;

export interface ParsedArguments {
  parsed: Parsed | undefined;
  doubts: Doubt[];
}

const NOTHING_PARSED: ParsedArguments = { parsed: undefined, doubts: [] };

interface Selected {
  parser: ParserName;
  /** Its key in `input.parsed`. */
  key: string;
  value: unknown;
}

type Call = Pick<PolicyInput["call"], "name" | "arguments">;

const EVERY = "*";
const EACH_ITEM = "[]";
const MAX_SHOWN = 3;

function valuesOf(name: string, args: JsonObject): [key: string, value: unknown][] {
  if (name === EVERY) return Object.entries(args);
  if (!name.endsWith(EACH_ITEM)) return [[name, own(args, name)]];
  const list = name.slice(0, -EACH_ITEM.length);
  const value = own(args, list);
  return Array.isArray(value) ? value.map((item, index) => [`${list}[${index}]`, item]) : [[list, value]];
}

function selectArguments(bindings: ParserBindings, { name: tool, arguments: args }: Call): Selected[] {
  return (Object.entries(bindings) as [ParserName, Record<string, string[]>][]).flatMap(([parser, tools]) => {
    const names = [...(own(tools, EVERY) ?? []), ...(own(tools, tool) ?? [])];
    const values = new Map(names.flatMap((name) => valuesOf(name, args)));
    return [...values].flatMap(([key, value]) => (value === undefined || value === null ? [] : { parser, key, value }));
  });
}

const requestsOf = (selected: Selected[]): ParseRequest[] =>
  selected.map(({ parser, value, key }) => [parser, writeJson(value), key]);

/** `results` are in the order of `selected`. */
function parsedFrom(selected: Selected[], results: ParserResult[]): ParsedArguments {
  const parsed: Record<string, Record<string, ParserResult>> = {};
  const unknown: string[] = [];
  for (const [index, { parser, key }] of selected.entries()) {
    const result = results[index] as ParserResult;
    // With no prototype, so that an argument may be called `__proto__`.
    const byArgument = parsed[parser] ?? Object.create(null);
    byArgument[key] = result;
    parsed[parser] = byArgument;
    unknown.push(...result.unknown.slice(0, MAX_SHOWN).map((what) => `${key}: ${what}`));
  }
  const message = unknown.slice(0, MAX_SHOWN).join("; ");
  return { parsed, doubts: unknown.length > 0 ? [{ code: "parse_incomplete", message }] : [] };
}

function failure(error: unknown): ParsedArguments {
  const message = `the arguments could not be parsed: ${messageOf(error)}`;
  return { parsed: undefined, doubts: [adviceError(message, isRetryable(error))] };
}

/** Never rejects. A call with nothing to parse does not reach the sandbox. */
export async function parseInSandbox(
  sandbox: ParserSandbox,
  bindings: ParserBindings,
  call: Call,
  lane: string,
): Promise<ParsedArguments> {
  const selected = selectArguments(bindings, call);
  if (selected.length === 0) return NOTHING_PARSED;
  return sandbox
    .run("parseArguments", requestsOf(selected), lane)
    .then((results) => parsedFrom(selected, results), failure);
}

/** For the policy commands. It has no time limit, and the parsers must have been loaded. */
export function parseOnThisThread(bindings: ParserBindings, call: Call): ParsedArguments {
  const selected = selectArguments(bindings, call);
  try {
    return selected.length === 0 ? NOTHING_PARSED : parsedFrom(selected, runParsers(requestsOf(selected)));
  } catch (error) {
    return failure(error);
  }
}
