// Reads a file of tool definitions, as OpenAI or an MCP server writes them.

import type { ValidationIssue } from "../base/errors.ts";
import { isObject, type JsonObject, pointerTo, writeJson } from "../base/json/value.ts";
import { invalidFile, readUserFile } from "../base/settings/file.ts";
import { schemaTasks } from "../contract/schema/tasks.ts";
import { listPolicyFiles } from "./folder.ts";

export interface ToolDefinition {
  name: string;
  description: string | undefined;
  /** A tool with none takes any object. */
  parameters: JsonObject | undefined;
  /** MCP's hints. */
  annotations: JsonObject;
}

const SCHEMA_KEYS = ["parameters", "inputSchema", "input_schema"];

/** A list, a request or a `tools/list` result that has one, or the JSON-RPC answer around that. */
function listIn(value: unknown, at = ""): { list: unknown[]; at: string } | undefined {
  if (Array.isArray(value)) return { list: value, at };
  const key = isObject(value) && ["tools", "result"].find((name) => name in value);
  return key ? listIn(value[key], `${at}/${key}`) : undefined;
}

function readTool(item: unknown, pointer: string, issues: ValidationIssue[]): ToolDefinition[] {
  const [tool, at] =
    isObject(item) && isObject(item.function) ? [item.function, `${pointer}/function`] : [item, pointer];
  if (!isObject(tool) || typeof tool.name !== "string" || tool.name === "") {
    issues.push({ pointer: at, message: "must be a function tool with a name" });
    return [];
  }
  const key = SCHEMA_KEYS.find((name) => (tool[name] ?? null) !== null);
  const schema = key === undefined ? undefined : tool[key];
  const own = isObject(schema) ? schemaTasks().schemaIssues(writeJson(schema), new Map()) : [];
  if (key && !isObject(schema)) own.push({ pointer: "", message: "must be a JSON Schema object" });
  issues.push(...own.map((issue) => ({ ...issue, pointer: `${at}/${key}${issue.pointer}` })));
  const stray = Object.keys(tool).find(
    (name) => !/^output/.test(name) && isObject(tool[name]) && "properties" in tool[name],
  );
  if (!key && (stray || "properties" in tool)) {
    issues.push({
      pointer: at + pointerTo(stray ?? "properties"),
      message: "would be ignored; put the schema under parameters",
    });
  }
  const description = typeof tool.description === "string" ? tool.description : undefined;
  const annotations = isObject(tool.annotations) ? tool.annotations : {};
  return [{ name: tool.name, description, parameters: schema as JsonObject | undefined, annotations }];
}

export const readTools = (...paths: string[]): ToolDefinition[] => toolsIn(paths.map((path) => readUserFile(path)));

export function toolsIn(sources: { value: unknown; locate(pointer: string): string }[]): ToolDefinition[] {
  const tools = new Map<string, ToolDefinition>();
  for (const { value, locate } of sources) {
    const { list = [], at = "" } = listIn(value) ?? {};
    const issues: ValidationIssue[] = [];
    if (list.length === 0)
      issues.push({ pointer: at, message: "must hold a list of tools, in OpenAI's form or MCP's" });
    for (const [index, item] of list.entries()) {
      for (const tool of readTool(item, `${at}/${index}`, issues)) {
        if (tools.has(tool.name)) issues.push({ pointer: `${at}/${index}`, message: `repeats the name ${tool.name}` });
        tools.set(tool.name, tool);
      }
    }
    if (issues.length > 0) throw invalidFile(issues, locate);
  }
  return [...tools.values()];
}

/** From `file` if there is one, or else from the folder's own `tools.json`. Empty when there is neither. */
export function toolsFor(dir: string | undefined, file: string | undefined): ToolDefinition[] {
  if (file !== undefined) return readTools(file);
  const own = dir === undefined ? [] : listPolicyFiles(dir).filter(({ kind }) => kind === "tools");
  return readTools(...own.map(({ path }) => path));
}
