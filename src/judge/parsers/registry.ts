// Loads each parser at first use, and runs it on the calling thread.

import { readJson } from "../../base/json/read.ts";
import type { Task } from "../../base/sandbox/protocol.ts";
import type { ParserName, ParserResult } from "../../policy/parsed.ts";

interface Parser<Name extends ParserName = ParserName> {
  parse(value: unknown, argument: string): ParserResult<Name>;
  /** Undefined when the parser is ready. */
  prepare?(): Promise<void> | undefined;
}

const MODULES: { [Name in ParserName]: () => Promise<Parser<Name>> } = {
  shell: () => import("./shell/commands.ts"),
  patch: () => import("./patch.ts"),
  sql: () => import("./sql/parser.ts"),
  secrets: () => import("./secrets.ts"),
};

/** The value is JSON text, since a long number would not survive being sent to a thread. */
export type ParseRequest = [parser: ParserName, json: string, argument: string];

const loaded = new Map<ParserName, Parser>();

async function loadParser(name: ParserName): Promise<void> {
  const parser: Parser = await MODULES[name]();
  await parser.prepare?.();
  loaded.set(name, parser);
}

/** Undefined when there is nothing to wait for. */
export function loadParsers(names: ParserName[]): Promise<unknown> | undefined {
  const pending = names.flatMap((name) => (loaded.has(name) ? loaded.get(name)?.prepare?.() : loadParser(name)) ?? []);
  return pending.length === 0 ? undefined : Promise.all(pending);
}

export function runParsers(requests: ParseRequest[]): ParserResult[] {
  return requests.map(([name, json, argument]) => {
    const parser = loaded.get(name);
    if (!parser) throw new Error(`the ${name} parser is not loaded`);
    return parser.parse(readJson(json).value, argument);
  });
}

export type ParserTasks = { parseArguments: Task<ParseRequest[], ParserResult[]> };

export function parserTasks(): ParserTasks {
  const load = (requests: ParseRequest[]): Promise<unknown> | undefined => loadParsers(requests.map(([name]) => name));
  return { parseArguments: Object.assign((requests: ParseRequest[]) => runParsers(requests), { load }) };
}
