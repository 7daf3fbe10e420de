// An argument that `data.parsers` does not name is never parsed, so a rule that reads the result would never fire.

import { isObject, type JsonObject } from "../../base/json/value.ts";
import { PARSER_NAMES, type ParserBindings, type ParserName, readParserBindings } from "../../policy/parsed.ts";
import type { Refusal } from "../refusal.ts";
import { listOf } from "../refusal.ts";
import { type Read, showPath } from "../rego/reads.ts";
import type { ToolDefinition } from "../tools.ts";

/** The parsers of which a read needs one. The library's helpers are named after theirs, as `lib.shell_commands` is. */
function neededBy({ path: [root, name, next] }: Read): ParserName[] {
  if (root === "input" && name === "parsed") return PARSER_NAMES.filter((parser) => !next || parser === next);
  if (root !== "data" || name !== "lib") return [];
  return next === "patch_files" ? ["patch", "shell"] : PARSER_NAMES.filter((parser) => next?.startsWith(`${parser}_`));
}

function readIssue(read: Read, bindings: ParserBindings): string | undefined {
  const needed = neededBy(read);
  const named = needed.flatMap((parser) => Object.values(bindings[parser] ?? {}).flat());
  const [root, , , argument] = read.path;
  if (needed.length > 0 && named.length === 0) {
    const example = `"parsers": {"${needed[0]}": {"TOOL": ["ARGUMENT"]}}`;
    return `${showPath(read.path.slice(0, 3))} has nothing to read; name the arguments to parse in data.json, as in ${example}`;
  }
  if (needed.length === 0 || root !== "input" || !argument) return undefined;
  if (named.some((name) => name === "*" || name === argument.replace(/\[\d+\]$/, "[]"))) return undefined;
  return `${showPath(read.path.slice(0, 4))} is never parsed; data.parsers names ${listOf(named)}`;
}

function toolIssues(bindings: ParserBindings, tools: ToolDefinition[]): string[] {
  return Object.entries(bindings).flatMap(([parser, byTool]) =>
    tools.flatMap(({ name, parameters }) => {
      const listed = isObject(parameters?.properties) ? Object.keys(parameters.properties) : [];
      const named = Object.hasOwn(byTool, name) ? (byTool[name] as string[]) : [];
      // Tools of one name may differ between agents, so one argument that fits is enough.
      const fits = named.some((argument) => argument === "*" || listed.includes(argument.replace(/\[\]$/, "")));
      if (fits || named.length === 0 || listed.length === 0) return [];
      return `${showPath(["data", "parsers", parser, name])} names ${listOf(named)}, but the tool has ${listOf(listed)}`;
    }),
  );
}

export function parserRefusals(reads: Read[], data: JsonObject, tools: ToolDefinition[]): Refusal[] {
  const bindings = readParserBindings(data);
  if (typeof bindings === "string") return [{ file: "data.json", message: bindings }];
  return [
    ...toolIssues(bindings, tools).map((message) => ({ file: "data.json", message })),
    ...reads.flatMap((read) => {
      const message = readIssue(read, bindings);
      return message ? { file: read.file, line: read.line, message } : [];
    }),
  ];
}
