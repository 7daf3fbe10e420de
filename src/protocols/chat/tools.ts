// The tools of a governed chat request, and which of them it lets the model call.

import { type Static, Type } from "@sinclair/typebox";
import type { HostedTool, ToolSelection } from "../../base/calls.ts";
import type { ValidationIssue } from "../../base/errors.ts";
import { isText, listOf } from "../../base/json/lenient.ts";
import { AnyObject, Closed, OneOf, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { RequestBody } from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { under } from "../../contract/advice.ts";
import {
  declareTools,
  oncePerToolList,
  type ToolEntry,
  type ToolReader,
  toolCountIssues,
} from "../../contract/tools.ts";
import { ToolName } from "../request.ts";

export const Tool = Type.Object({
  type: Type.Optional(Type.Literal("function")),
  function: Type.Object({
    name: ToolName,
    parameters: Type.Optional(AnyObject({ description: "A JSON Schema, draft 7 or 2020-12." })),
  }),
});

const CustomTool = Type.Object({ type: Type.Literal("custom"), custom: Type.Object({ name: ToolName }) });

export const ToolChoice = Type.Union(
  [
    OneOf(["auto", "none", "required"]),
    Closed({ type: Type.Literal("function"), function: Closed({ name: ToolName }) }),
  ],
  { expected: '"auto", "none", "required" or {"type":"function","function":{"name":NAME}}' },
);
export type ToolChoice = Static<typeof ToolChoice>;

const functionTool = shapeReader(Tool);
const customTool = shapeReader(CustomTool);
const allowedTools = shapeReader(
  Type.Object({ allowed_tools: Type.Object({ mode: OneOf(["auto", "required"]), tools: Type.Array(AnyObject()) }) }),
);
const selectionFields = shapeReader(
  Type.Object({
    tools: Type.Optional(Type.Array(Type.Unknown())),
    tool_choice: Type.Optional(ToolChoice),
    parallel_tool_calls: Type.Optional(Type.Boolean()),
  }),
);

/** Request fields by which providers switch on a tool of their own: its type, and whether a value does so. */
const HOSTED_FIELDS: Record<string, [type: string, isOn: (value: unknown) => boolean]> = {
  web_search_options: ["web_search", isObject],
  search_parameters: ["web_search", (value) => isObject(value) && value.mode !== "off"],
  enable_search: ["web_search", (value) => value === true],
  plugins: [
    "web_search",
    (value) => listOf(value).some((each) => isObject(each) && each.id === "web" && each.enabled !== false),
  ],
  mcp_servers: ["mcp", (value) => listOf(value).length > 0],
};

const kindOf = (tool: unknown): "custom" | "function" =>
  isObject(tool) && tool.type === "custom" ? "custom" : "function";

/** One that names a function has a mistyped `type`, and is refused for that. */
function isHosted(tool: unknown): tool is { type: string } {
  return (
    isObject(tool) && isText(tool.type) && tool.type !== "function" && tool.type !== "custom" && tool.function == null
  );
}

function hostedByFields(body: JsonObject): HostedTool[] {
  const hosted: HostedTool[] = [];
  for (const [field, [type, isOn]] of Object.entries(HOSTED_FIELDS)) {
    if (isOn(body[field])) hosted.push({ type, pointer: `/${field}` });
  }
  return hosted;
}

/** What a tool, or a reference to one, has under its type. */
function definitionOf(tool: unknown): JsonObject {
  const definition = isObject(tool) && tool[kindOf(tool)];
  return isObject(definition) ? definition : {};
}

function entryOf(tool: unknown, position: number): ToolEntry | [] {
  const { name, parameters } = definitionOf(tool);
  if (typeof name !== "string") return [];
  const kind = kindOf(tool);
  const at = `/tools/${position}/${kind}`;
  const named = { position, name, namePointer: `${at}/name`, schemaPointer: `${at}/parameters` };
  return kind === "custom" ? { ...named, kind, schema: undefined } : { ...named, schema: parameters };
}

function choiceOf(
  choice: unknown,
  tools: ToolSelection["tools"],
  issues: ValidationIssue[],
): Pick<ToolSelection, "mode" | "only"> {
  if (!isObject(choice)) return { mode: (choice ?? "auto") as ToolSelection["mode"], only: undefined };
  const list = isObject(choice.allowed_tools) && choice.type === "allowed_tools" ? choice.allowed_tools : undefined;
  const only = new Set<string>();
  for (const [at, reference] of (list ? listOf(list.tools) : [choice]).entries()) {
    const [{ name }, kind] = [definitionOf(reference), kindOf(reference)];
    if (typeof name === "string") only.add(name);
    // The shape of a single choice has been checked.
    else if (!list || isHosted(reference)) continue;
    const tool = tools.get(name as string);
    if (tool && (tool.kind ?? "function") === kind) continue;
    const pointer = `/tool_choice${list ? `/allowed_tools/tools/${at}` : ""}/${kind}/name`;
    issues.push({ pointer, message: "must be the name of a tool in tools" });
  }
  return { mode: list?.mode === "auto" ? "auto" : "required", only };
}

function toolsReader(functionsOnly: boolean): ToolReader<Required<Pick<ToolSelection, "tools" | "hosted">>> {
  return oncePerToolList((body, limits, issues) => {
    const given = listOf(body.value.tools);
    const tooMany = toolCountIssues(given.length, limits);
    issues.push(...tooMany);
    for (const [at, tool] of tooMany.length > 0 ? [] : given.entries()) {
      if (!functionsOnly && isHosted(tool)) continue;
      const shape = !functionsOnly && kindOf(tool) === "custom" ? customTool : functionTool;
      issues.push(...under(`/tools/${at}`, shape.issues(tool)));
    }
    const listed = given.slice(0, limits.tools);
    return {
      tools: declareTools(listed.flatMap(entryOf), body, limits, issues),
      hosted: listed.flatMap((tool, at) => (isHosted(tool) ? { type: tool.type, pointer: `/tools/${at}` } : [])),
    };
  });
}

const [readAnyTools, readFunctionTools] = [toolsReader(false), toolsReader(true)];

function fieldIssues(
  { tools, tool_choice, parallel_tool_calls }: JsonObject,
  functionsOnly: boolean,
): ValidationIssue[] {
  const type = !functionsOnly && isObject(tool_choice) && tool_choice.type;
  const ownShape = type === "custom" ? customTool : type === "allowed_tools" ? allowedTools : undefined;
  return [
    ...selectionFields.issues({
      tools: Array.isArray(tools) ? [] : tools,
      tool_choice: ownShape ? null : tool_choice,
      parallel_tool_calls,
    }),
    ...under("/tool_choice", ownShape?.issues(tool_choice) ?? []),
  ];
}

/** A function's bare name as `tool_choice`, in the form that providers take. Undefined for any other choice. */
export function namedChoice({ tools, tool_choice: name }: JsonObject): { tool_choice: ToolChoice } | undefined {
  if (typeof name !== "string" || ["auto", "none", "required"].includes(name)) return undefined;
  const supplied = listOf(tools).some((tool) => kindOf(tool) === "function" && definitionOf(tool).name === name);
  return supplied ? { tool_choice: { type: "function", function: { name } } } : undefined;
}

export function readSelection(body: RequestBody, limits: Limits, issues: ValidationIssue[]): ToolSelection {
  const named = namedChoice(body.value);
  const value = named ? { ...body.value, ...named } : body.value;
  // `tool_advice` binds function tools alone, so with it nothing else may be declared or chosen.
  const functionsOnly = value.tool_advice != null;
  issues.push(...fieldIssues(value, functionsOnly));
  const { tools, hosted } = (functionsOnly ? readFunctionTools : readAnyTools)(body, limits, issues);
  const choice = choiceOf(value.tool_choice, tools, issues);
  for (const legacy of ["functions", "function_call"]) {
    if (value[legacy] == null) continue;
    issues.push({ pointer: `/${legacy}`, message: "cannot be governed; use tools and tool_choice" });
  }
  return {
    tools,
    hosted: [...hosted, ...hostedByFields(value)],
    ...choice,
    parallel: value.parallel_tool_calls !== false,
    requested: value.tool_choice ?? "auto",
  };
}
