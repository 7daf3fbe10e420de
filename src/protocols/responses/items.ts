// The items of the Responses API: which are calls for the client to run, and the name and arguments that rules see.

import type { ToolCall } from "../../base/calls.ts";
import { isBlank, isEmpty, isText } from "../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";

export interface CallType {
  /** The `kind` of the call, and of the tool that it must answer. */
  kind: string;
  /** The fields that hold its arguments. */
  fields: readonly string[];
  /** The type of the item that answers it. */
  output: string;
  /** The name that rules see, for a call that has none of its own. */
  name?: string;
}

const builtIn = (kind: string, fields: string[], name = kind, output = `${kind}_call_output`): CallType => ({
  kind,
  fields,
  name,
  output,
});

/** By item type. */
export const CALL_TYPES: ReadonlyMap<unknown, CallType> = new Map([
  ["function_call", { kind: "function", fields: ["arguments"], output: "function_call_output" }],
  ["custom_tool_call", { kind: "custom", fields: ["input"], output: "custom_tool_call_output" }],
  ["mcp_approval_request", { kind: "mcp", fields: ["arguments"], output: "mcp_approval_response" }],
  ["shell_call", builtIn("shell", ["action"])],
  ["local_shell_call", builtIn("local_shell", ["action"], "shell")],
  ["apply_patch_call", builtIn("apply_patch", ["operation"])],
  ["computer_call", builtIn("computer", ["action", "actions"])],
  ["tool_search_call", builtIn("tool_search", ["arguments"], "tool_search", "tool_search_output")],
]);

/** Reports of what the provider ran itself, each with the types of tool that it can come from. */
const HOSTED_TYPES = new Map<unknown, string[]>([
  ["web_search_call", ["web_search", "web_search_preview"]],
  ["file_search_call", ["file_search"]],
  ["code_interpreter_call", ["code_interpreter"]],
  ["image_generation_call", ["image_generation"]],
  ["mcp_call", ["mcp"]],
  ["mcp_list_tools", ["mcp"]],
  ["clock_call", ["clock"]],
  ["program", ["programmatic_tool_calling"]],
  ["program_output", ["programmatic_tool_calling"]],
  ["multi_agent_call", ["multi_agent"]],
  ["multi_agent_call_output", ["multi_agent"]],
  ["shell_call_output", ["shell"]],
  ["tool_search_output", ["tool_search"]],
]);

const INERT_TYPES: ReadonlySet<unknown> = new Set([
  ...["message", "agent_message", "reasoning", "reasoning_deadline", "current_time_reminder", "additional_tools"],
  ...["compaction", "compaction_summary", "compaction_trigger", "configuration_update"],
]);
const OUTPUT_TYPES: ReadonlySet<unknown> = new Set(Array.from(CALL_TYPES.values(), ({ output }) => output));

export const isReasoning = (item: JsonObject): boolean => item.type === "reasoning";

/** Whether the item is known to be neither a call nor a result. */
export const isInert = (item: JsonObject): boolean => INERT_TYPES.has(item.type);

export const isOutput = (item: JsonObject): boolean => OUTPUT_TYPES.has(item.type);

/** Whether a shell, as a tool or in a call, is in the provider's container. */
export const isInContainer = ({ environment }: JsonObject): boolean =>
  isObject(environment) && isText(environment.type) && environment.type.startsWith("container");

/** The types of tool of which this item could be the provider's own run. None, if a client may run it. */
export function hostedTypesOf(item: JsonObject): string[] {
  const { type, execution } = item;
  if (type === "shell_call") return isInContainer(item) ? ["shell"] : [];
  if (!CALL_TYPES.has(type) || type === "tool_search_call") {
    if (execution === "server" && isText(type) && type.endsWith("_call")) return [type.slice(0, -"_call".length)];
  }
  return execution === "client" ? [] : (HOSTED_TYPES.get(type) ?? []);
}

/** `functions` is the default namespace, and OpenAI puts a deferred function into one of its own name. */
export function namespaceOf({ namespace, name }: JsonObject): string {
  if (isBlank(namespace) || namespace === "functions" || namespace === name) return "";
  return typeof namespace === "string" ? namespace : writeJson(namespace);
}

export const qualified = (namespace: string, name: string): string => (namespace ? `${namespace}__${name}` : name);

export const mcpName = (server: unknown, tool: string): string => `mcp__${isText(server) ? server : ""}__${tool}`;

export function nameOf(item: JsonObject): string {
  const own = CALL_TYPES.get(item.type)?.name;
  if (own) return own;
  if (!isText(item.name)) return isText(item.type) ? item.type : "";
  return isText(item.server_label) && String(item.type).startsWith("mcp_")
    ? mcpName(item.server_label, item.name)
    : qualified(namespaceOf(item), item.name);
}

/** As JSON text, or as a value. */
export function argumentsOf(item: JsonObject): unknown {
  if (item.type === "custom_tool_call") return { input: item.input ?? "" };
  if (item.type === "computer_call" && !isEmpty(item.actions)) return { actions: item.actions };
  const [field] = CALL_TYPES.get(item.type)?.fields ?? [];
  return field ? item[field] : (item.arguments ?? item.action ?? item.input);
}

/** The reverse of `argumentsOf`. An `mcp_approval_request` cannot change, since the provider runs its own copy. */
export function withArguments({ native: item }: ToolCall, text: string, value: JsonObject): JsonObject | undefined {
  if (item.type === "mcp_approval_request") return undefined;
  if (item.type === "function_call") return { ...item, arguments: text };
  if (item.type === "custom_tool_call") return { ...item, input: typeof value.input === "string" ? value.input : "" };
  if (item.type === "computer_call" && !isEmpty(item.actions)) return { ...item, actions: value.actions };
  const [field] = CALL_TYPES.get(item.type)?.fields ?? [];
  return field === undefined ? undefined : { ...item, [field]: value };
}

/** The field by which an answer names this call. */
export const idFieldOf = ({ type }: JsonObject): string => (type === "mcp_approval_request" ? "id" : "call_id");

/** The id of the call that an output item answers. */
export const answeredBy = (item: JsonObject): unknown => item.call_id ?? item.approval_request_id ?? item.id;

/** A request's `input` as a list. */
export function inputOf({ input }: JsonObject): unknown[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  return Array.isArray(input) ? input : [];
}
