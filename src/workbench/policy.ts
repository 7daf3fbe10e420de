// A team's policy folder, built for a test gateway, with arbitraries that aim at its boundaries.

import { readFile } from "node:fs/promises";
import fc, { type Arbitrary } from "fast-check";
import { CountersignError } from "../base/errors.ts";
import type { JsonObject } from "../base/json/value.ts";
import { DEFAULT_BUNDLE } from "../policy/shipped.ts";
import { providerReplies, type ReplySample } from "../testing/arbitraries/replies.ts";
import { type FunctionTool, toolNamed } from "../testing/arbitraries/tools.ts";
import { valuesOf } from "../testing/arbitraries/values.ts";
import type { BuiltPolicy } from "../testing/gateway.ts";
import type { PlainCall } from "../testing/propose.ts";
import { buildBundle, isBaseOnly } from "./build.ts";
import { argumentsSchema } from "./check/generate.ts";
import { folderHints } from "./check/hints.ts";
import { readCases } from "./test/cases.ts";
import { toolsFor } from "./tools.ts";

export interface PolicyOptions {
  /** A file of tool definitions, in place of the folder's `tools.json`. */
  tools?: string;
}

export interface LoadedPolicy extends BuiltPolicy {
  /** Calls that fit the schemas of the named tools, or of all. Their values lie at and beside those in the policy. */
  calls(...names: string[]): Arbitrary<PlainCall>;
  /** As `providerReplies`, with such values. */
  replies(...names: string[]): Arbitrary<ReplySample>;
}

/** A folder with Rego needs `opa`. */
export async function loadPolicy(dir: string, options: PolicyOptions = {}): Promise<LoadedPolicy> {
  const tools = toolsFor(dir, options.tools).map(({ name, description, parameters }): FunctionTool => {
    return { type: "function", function: { name, description, parameters: argumentsSchema(parameters) } };
  });
  if (tools.length === 0) {
    const message = `${dir} has no tools.json to make calls from. Add one, or give the option "tools".`;
    throw new CountersignError("invalid_setting", message);
  }
  const hintsFor = folderHints(dir, readCases(dir));
  const chosen = (names: string[]): FunctionTool[] =>
    names.length > 0 ? names.map((name) => toolNamed(tools, name)) : tools;
  const callsOf = ({ function: { name, parameters } }: FunctionTool): Arbitrary<PlainCall> =>
    valuesOf(parameters, hintsFor(parameters)).map((value) => ({ name, arguments: value as JsonObject }));
  return {
    archive: await (isBaseOnly(dir) ? readFile(DEFAULT_BUNDLE) : buildBundle(dir, options)),
    tools,
    calls: (...names) => fc.oneof(...chosen(names).map(callsOf)),
    replies: (...names) => providerReplies(chosen(names), hintsFor),
  };
}
