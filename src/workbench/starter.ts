// The files of a new policy folder.

import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { Document, isMap, visit } from "yaml";
import { CountersignError } from "../base/errors.ts";
import { isObject, type JsonObject, unmarkNumbers, writeJson } from "../base/json/value.ts";
import { packagePath } from "../base/package.ts";
import { readText } from "../base/settings/file.ts";
import { schemaTasks } from "../contract/schema/tasks.ts";
import { valuesLike } from "../testing/arbitraries/values.ts";
import { argumentsSchema } from "./check/generate.ts";
import { shrink } from "./check/shrink.ts";
import type { ToolDefinition } from "./tools.ts";

const pretty = (value: unknown): string => `${unmarkNumbers(JSON.stringify(value, null, 2))}\n`;

function template(name: string): Record<string, string> {
  const dir = packagePath(`policies/${name}`);
  const paths = readdirSync(dir, { recursive: true, encoding: "utf8" });
  const files = paths.filter((path) => statSync(join(dir, path)).isFile());
  return Object.fromEntries(files.map((file) => [file, readText(join(dir, file))]));
}

/** The files of an example pack, by path. */
export function packFiles(name: string): Record<string, string> {
  const packs = readdirSync(packagePath("policies/examples")).sort();
  if (packs.includes(name)) return template(`examples/${name}`);
  throw new CountersignError(
    "invalid_setting",
    `There is no pack ${JSON.stringify(name)}. Use one of ${packs.join(", ")}.`,
  );
}

/** Whether MCP's hints mark it read-only and closed-world. A name such as `get_page` proves neither. */
const isHarmless = ({ annotations }: ToolDefinition): boolean =>
  annotations.readOnlyHint === true && annotations.openWorldHint === false;

async function caseOf(tool: ToolDefinition): Promise<object> {
  const { argumentIssues } = schemaTasks();
  const schema = argumentsSchema(tool.parameters);
  const fits = (args: unknown): boolean => argumentIssues([writeJson(schema), writeJson(args)], new Map()).length === 0;
  const values = valuesLike(schema);
  const firstOf = (numRuns: number): JsonObject | undefined =>
    fc.sample(values, { seed: 1, numRuns }).filter(isObject).find(fits);
  // For most schemas one of the first few fits.
  const sample = firstOf(5) ?? firstOf(200);
  const call = { name: tool.name, arguments: sample === undefined ? {} : await shrink(sample, fits) };
  if (isHarmless(tool) && sample !== undefined) return { name: `${tool.name} runs at once`, call, expect: "ACT" };
  return { name: `${tool.name} waits for approval`, call, expect: "ASK" };
}

export function casesText(file: object, comment: string): string {
  const document = new Document(JSON.parse(writeJson(file)));
  document.commentBefore = comment;
  visit(document, {
    Pair(_key, { key, value }) {
      if (String(key) === "arguments" && isMap(value)) value.flow = true;
    },
  });
  return document.toString({ lineWidth: 120 });
}

export const toolsText = (tools: ToolDefinition[]): string =>
  pretty(
    tools.map(({ name, description, parameters }) => ({
      type: "function",
      function: { name, description, parameters },
    })),
  );

/** By name. With no tools, a small refund policy. */
export async function starterFiles(tools: ToolDefinition[] | undefined): Promise<Record<string, string>> {
  if (!tools) return template("starter/refunds");
  const comment = " One case for each tool, with the least arguments that its schema takes. Put real ones in.";
  return {
    ...template("starter/own-tools"),
    "data.json": pretty({ tools: { allowed: tools.filter(isHarmless).map(({ name }) => name), blocked: [] } }),
    "policy.cases.yaml": casesText({ cases: await Promise.all(tools.map(caseOf)) }, comment),
    "tools.json": toolsText(tools),
  };
}
