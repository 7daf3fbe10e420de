// Tests a folder's invariants on calls generated from its tools' schemas.

import { CountersignError } from "../../base/errors.ts";
import { isObject, writeJson } from "../../base/json/value.ts";
import { loadBundle } from "../../policy/bundle.ts";
import { buildBundle } from "../build.ts";
import { withStage } from "../stage.ts";
import { Bench } from "../trial/bench.ts";
import { type Case, readCases, type Surroundings } from "../trial/cases.ts";
import { toolsFor } from "../trial/tools.ts";
import { type Attempt, argumentsSchema, drawsOf } from "./attempts.ts";
import { hintsOf } from "./hints.ts";
import { Invariants } from "./invariants.ts";
import { Search, type ToolReport } from "./search.ts";

export interface CheckOptions {
  seed: number;
  /** For each tool. */
  runs: number;
  /** A file of tool definitions, in place of the folder's own. */
  tools?: string | undefined;
  trustSchemas?: boolean | undefined;
}

function surroundingsOf({ name, call, expect, reasons, approval, file, place, ...surroundings }: Case): Surroundings {
  return surroundings;
}

export async function* checkInvariants(dir: string, options: CheckOptions): AsyncGenerator<ToolReport> {
  const tools = toolsFor(dir, options.tools);
  if (tools.length === 0) {
    throw new CountersignError(
      "invalid_setting",
      `${dir} has no tools.json to make calls from. Add one, or give --tools.`,
    );
  }
  const cases = readCases(dir);
  const bundle = loadBundle(await buildBundle(dir, { tools: options.tools }));
  const { invariants, hintsFor } = await withStage(dir, { include: ["invariants"] }, async (stage) => ({
    invariants: await Invariants.compile(stage, dir),
    hintsFor: hintsOf(
      stage,
      cases.map(({ call }) => call.arguments),
    ),
  }));
  const facts = new Set([...bundle.facts, ...invariants.facts]);
  const bench = await Bench.open(bundle, tools, facts);
  const unguarded = options.trustSchemas ? undefined : await Bench.open(bundle, [], facts);
  const among = [...new Map(cases.map(surroundingsOf).map((each) => [writeJson(each), each])).values()];

  for (const { name, parameters } of tools) {
    const schema = argumentsSchema(parameters);
    const hints = hintsFor(schema);
    const examples = cases.flatMap((one): Attempt[] => {
      const args = one.call.arguments ?? {};
      return one.call.name === name && isObject(args)
        ? [{ args, surroundings: surroundingsOf(one), speaker: "nobody" }]
        : [];
    });
    const draws = drawsOf(schema, hints, among, { talk: facts.size > 0, stray: unguarded !== undefined });
    yield await new Search(name, { bench, unguarded, invariants, edges: hints.numbers }).run(examples, draws, options);
  }
}
