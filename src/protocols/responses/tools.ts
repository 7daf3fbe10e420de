// The tools of a Responses request, wherever it declares them, and which of them it lets the model call.

import { Type } from "@sinclair/typebox";
import type { ToolSelection } from "../../base/calls.ts";
import type { ValidationIssue } from "../../base/errors.ts";
import { isText, listOf } from "../../base/json/lenient.ts";
import { AnyObject, OneOf, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { RequestBody } from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { declareTools, oncePerToolList, type ToolReader, toolCountIssues } from "../../contract/tools.ts";
import { ToolName } from "../request.ts";
import { isInContainer, mcpName, namespaceOf, qualified } from "./items.ts";

/** A tool whose calls come to the client. */
export interface ClientTool {
  /** As rules see it. For an MCP server, whose tools are not listed, it ends in `*`. */
  name: string;
  kind: string;
  namespace: string;
  definition: JsonObject;
  pointer: string;
}

export interface ResponsesDeclarations {
  /** Those of `tools` come last. A name may be there more than once. */
  client: ClientTool[];
  hosted: { type: string; pointer: string }[];
}

/** Tools with no name of their own: the kind of their calls, and the name that rules see. */
const BUILT_IN = new Map<unknown, [kind: string, name: string]>([
  ["shell", ["shell", "shell"]],
  ["local_shell", ["local_shell", "shell"]],
  ["apply_patch", ["apply_patch", "apply_patch"]],
  ["computer", ["computer", "computer"]],
  ["computer_use", ["computer", "computer"]],
  ["computer_use_preview", ["computer", "computer"]],
  ["tool_search", ["tool_search", "tool_search"]],
]);
/** Request fields that can give the provider tools which the gateway never sees. */
const HOSTED_FIELDS = ["prompt", "multi_agent"];

const isNamed = (type: unknown): type is string => type === "function" || type === "custom";

function isHosted(tool: JsonObject): boolean {
  if (tool.type === "shell") return isInContainer(tool);
  if (tool.type === "tool_search") return tool.execution !== "client";
  return !isNamed(tool.type) && !BUILT_IN.has(tool.type);
}

const namedTool = shapeReader(Type.Object({ name: ToolName, parameters: Type.Optional(AnyObject()) }));
const namespaceTool = shapeReader(Type.Object({ name: ToolName, tools: Type.Array(Type.Unknown()) }));

const addsTools = (item: unknown): item is JsonObject =>
  isObject(item) && (item.type === "additional_tools" || item.type === "tool_search_output");

/** `issues` is left out for a request that is known to have none. */
export function declarationsOf(body: JsonObject, issues?: ValidationIssue[]): ResponsesDeclarations {
  const { client, hosted }: ResponsesDeclarations = { client: [], hosted: [] };
  const check = (reader: typeof namedTool | typeof namespaceTool, tool: JsonObject, at: string): void => {
    issues?.push(...reader.issues(tool).map(({ pointer, message }) => ({ pointer: at + pointer, message })));
  };
  const read = (tools: unknown, list: string, outer?: string): void => {
    for (const [at, definition] of listOf(tools).entries()) {
      const pointer = `${list}/${at}`;
      if (!isObject(definition) || !isText(definition.type)) {
        issues?.push({ pointer, message: "must be an object with a type" });
        continue;
      }
      const { type, name } = definition;
      if (type === "namespace" && outer === undefined) {
        check(namespaceTool, definition, pointer);
        read(definition.tools, `${pointer}/tools`, isText(name) ? name : "");
      } else if (isNamed(type)) {
        check(namedTool, definition, pointer);
        const namespace = namespaceOf({ namespace: outer, name });
        if (isText(name)) client.push({ name: qualified(namespace, name), kind: type, namespace, definition, pointer });
      } else {
        if (isHosted(definition)) hosted.push({ type, pointer });
        const own = type === "mcp" ? [type, mcpName(definition.server_label, "*")] : undefined;
        const [kind, called] = own ?? (isHosted(definition) ? [] : (BUILT_IN.get(type) ?? []));
        if (kind && called) client.push({ name: called, kind, namespace: "", definition, pointer });
      }
    }
  };
  for (const [at, item] of listOf(body.input).entries()) {
    if (addsTools(item)) read(item.tools, `/input/${at}/tools`);
  }
  read(body.tools, "/tools");
  for (const type of HOSTED_FIELDS) if (body[type] != null) hosted.push({ type, pointer: `/${type}` });
  return { client, hosted };
}

/** The conversation may declare a tool again. The last declaration stands, and that of `tools` above all. */
export const byName = (tools: ClientTool[]): Map<string, ClientTool> => new Map(tools.map((tool) => [tool.name, tool]));

function checkNames(tools: ClientTool[], issues: ValidationIssue[]): void {
  const seen = new Map<string, ClientTool>();
  for (const tool of tools) {
    const other = seen.get(tool.name);
    seen.set(tool.name, tool);
    if (!other) continue;
    if (other.kind === tool.kind && other.namespace === tool.namespace && !other.pointer.startsWith("/tools")) continue;
    const message = `repeats the name of ${other.pointer}, ${JSON.stringify(tool.name)}; give each tool its own`;
    issues.push({ pointer: tool.pointer, message });
  }
}

const Reference = Type.Object({ type: Type.String() });

export const ResponsesToolChoice = Type.Union([OneOf(["auto", "none", "required"]), Reference], {
  expected: '"auto", "none", "required" or an object with a type',
});

const selectionFields = shapeReader(
  Type.Object({
    tools: Type.Optional(Type.Array(Type.Unknown())),
    tool_choice: Type.Optional(ResponsesToolChoice),
    parallel_tool_calls: Type.Optional(Type.Boolean()),
  }),
);
const allowedTools = shapeReader(
  Type.Object({
    tool_choice: Type.Object({ mode: Type.Optional(OneOf(["auto", "required"])), tools: Type.Array(Reference) }),
  }),
);

function refersTo(reference: JsonObject, { kind, namespace, definition }: ClientTool): boolean {
  const { type, name } = reference;
  if (type === "namespace") return namespace === namespaceOf({ namespace: name }) || definition.name === name;
  if (type === "mcp") return kind === type && definition.server_label === reference.server_label;
  if (!isNamed(type)) return BUILT_IN.get(type)?.[0] === kind;
  const isInNamespace = reference.namespace == null || namespaceOf(reference) === namespace;
  return kind === type && (definition.name === name ? isInNamespace : name === `${namespace}.${definition.name}`);
}

function choiceOf(
  choice: unknown,
  { client, hosted }: ResponsesDeclarations,
  issues: ValidationIssue[],
): Pick<ToolSelection, "mode" | "only"> {
  if (!isObject(choice)) {
    // A hosted tool can be the call that is required, and the reply then has none for the client.
    const mode = choice === "none" || (choice === "required" && hosted.length === 0) ? choice : "auto";
    return { mode, only: undefined };
  }
  const lists = choice.type === "allowed_tools";
  if (lists) issues.push(...allowedTools.issues({ tool_choice: choice }));
  const references = lists ? listOf(choice.tools).filter(isObject) : [choice];
  const named = references.map((reference) => client.filter((tool) => refersTo(reference, tool)));
  for (const [at, { type }] of references.entries()) {
    if (!isNamed(type) || named[at]?.length) continue;
    const pointer = lists ? `/tool_choice/tools/${at}/name` : "/tool_choice/name";
    issues.push({ pointer, message: `must be the name of a ${type} tool of this request` });
  }
  const forcesHosted = named.some((tools) => tools.every(({ kind }) => kind === "mcp"));
  if (!lists && forcesHosted) return { mode: "auto", only: undefined };
  const mode = forcesHosted || (lists && choice.mode !== "required") ? "auto" : "required";
  return { mode, only: new Set(named.flat().map(({ name }) => name)) };
}

const readTools: ToolReader<Pick<ToolSelection, "tools"> & { declarations: ResponsesDeclarations }> = (
  body,
  limits,
  issues,
) => {
  const found: ValidationIssue[] = [];
  const declarations = declarationsOf(body.value, found);
  const distinct = [...byName(declarations.client).values()];
  checkNames(declarations.client, found);
  issues.push(
    ...found.slice(0, limits.tools),
    ...toolCountIssues(distinct.length + declarations.hosted.length, limits),
  );
  const entries = distinct.slice(0, limits.tools).map(({ name, kind, definition, pointer }, position) => ({
    position,
    kind,
    name,
    namePointer: pointer,
    schema: definition.parameters,
    schemaPointer: `${pointer}/parameters`,
  }));
  return { tools: declareTools(entries, body, limits, issues), declarations };
};

const readListedTools = oncePerToolList(readTools);

export function readSelection(body: RequestBody, limits: Limits, issues: ValidationIssue[]): ToolSelection {
  const { tools: listed, tool_choice, parallel_tool_calls, input } = body.value;
  issues.push(...selectionFields.issues({ tools: listed, tool_choice, parallel_tool_calls }));
  const allListed = !listOf(input).some(addsTools) && HOSTED_FIELDS.every((field) => body.value[field] == null);
  const { tools, declarations } = (allListed ? readListedTools : readTools)(body, limits, issues);
  return {
    tools,
    hosted: declarations.hosted,
    ...choiceOf(tool_choice, declarations, issues),
    parallel: parallel_tool_calls !== false,
    requested: tool_choice ?? "auto",
  };
}
