// Loads each parser at first use, and runs it on the calling thread.

import { readJson } from "../../base/json/read.ts";
import type { Task } from "../../base/sandbox/protocol.ts";
import type { ParserName, ParserResult } from "../../policy/parsed.ts";

interface Parser<Name extends ParserName = ParserName> {
  parse(value: unknown): ParserResult<Name>;
}

const MODULES: { [Name in ParserName]: () => Promise<Parser<Name>> } = {
  shell: () => import("./shell/commands.ts"),
  patch: () => import("./patch.ts"),
};

/** The value is JSON text, since a long number would not survive being sent to a thread. */
export type ParseRequest = [parser: ParserName, json: string];

const loaded = new Map<ParserName, Parser>();

/** Undefined when there is nothing to wait for. */
export function loadParsers(names: ParserName[]): Promise<unknown> | undefined {
  const missing = names.filter((name) => !loaded.has(name));
  if (missing.length === 0) return undefined;
  return Promise.all(missing.map(async (name) => loaded.set(name, await MODULES[name]())));
}

export function runParsers(requests: ParseRequest[]): ParserResult[] {
  return requests.map(([name, json]) => {
    const parser = loaded.get(name);
    if (!parser) throw new Error(`the ${name} parser is not loaded`);
    return parser.parse(readJson(json).value);
  });
}

export type ParserTasks = { parseArguments: Task<ParseRequest[], ParserResult[]> };

export function parserTasks(): ParserTasks {
  const load = (requests: ParseRequest[]): Promise<unknown> | undefined => loadParsers(requests.map(([name]) => name));
  return { parseArguments: Object.assign((requests: ParseRequest[]) => runParsers(requests), { load }) };
}
