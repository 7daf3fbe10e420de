// Reads the body of a chat request, or of `assess` in the form of chat completions.

import { type Static, Type } from "@sinclair/typebox";
import type { ToolSelection } from "../../base/calls.ts";
import type { ValidationIssue } from "../../base/errors.ts";
import { listOf } from "../../base/json/lenient.ts";
import { AnyObject, Closed, OneOf, type ShapeReader, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { RequestOptions } from "../../base/options.ts";
import type {
  AssessedRequest,
  CallRequest,
  ModelRequest,
  ReadOptions,
  ReadRequest,
  RequestBody,
} from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { declareTools, type ToolEntry, toolCountIssues } from "../../contract/tools.ts";
import { proposalsFrom } from "./reply.ts";

const ToolName = Type.String({ minLength: 1, maxLength: 256 });

export const Tool = Type.Object({
  type: Type.Optional(Type.Literal("function")),
  function: Type.Object({
    name: ToolName,
    parameters: Type.Optional(AnyObject({ description: "A JSON Schema, draft 7 or 2020-12." })),
  }),
});

export const ToolChoice = Type.Union(
  [
    OneOf(["auto", "none", "required"]),
    Closed({ type: Type.Literal("function"), function: Closed({ name: ToolName }) }),
  ],
  { expected: '"auto", "none", "required" or {"type":"function","function":{"name":NAME}}' },
);
export type ToolChoice = Static<typeof ToolChoice>;

const governedFields = shapeReader(
  Type.Object({
    tools: Type.Optional(Type.Array(Tool)),
    tool_choice: Type.Optional(ToolChoice),
    parallel_tool_calls: Type.Optional(Type.Boolean()),
  }),
);

const Messages = Type.Array(AnyObject());

export const ChatRequest = Type.Object(
  {
    model: Type.String({ minLength: 1 }),
    messages: Messages,
    stream: Type.Optional(Type.Boolean()),
    ...RequestOptions.properties,
  },
  { description: "OpenAI's chat completion request. Fields that are not listed pass through unchanged." },
);
export type ChatRequest = Static<typeof ChatRequest>;

export const AssessRequest = Closed({
  tools: Type.Array(Tool),
  tool_calls: Type.Array(AnyObject(), { minItems: 1, description: "In the form of chat completions." }),
  messages: Type.Optional(Messages),
  metadata: Type.Optional(AnyObject()),
  ...Type.Pick(RequestOptions, ["tool_advice", "collection_id", "user_id", "session_id"]).properties,
});
export type AssessRequest = Static<typeof AssessRequest>;

const chatRequest = shapeReader(ChatRequest);
const assessRequest = shapeReader(AssessRequest);

/** The fields by which a request can say whose conversation it is. */
const IDENTIFIERS = ["user_id", "user", "safety_identifier", "prompt_cache_key", "session_id", "agent_id", "run_id"];

function entryOf(tool: unknown, position: number): ToolEntry | [] {
  if (!isObject(tool) || !isObject(tool.function) || typeof tool.function.name !== "string") return [];
  const { name, parameters: schema } = tool.function;
  const at = `/tools/${position}/function`;
  return { position, name, namePointer: `${at}/name`, schema, schemaPointer: `${at}/parameters` };
}

function readSelection(body: RequestBody, limits: Limits, issues: ValidationIssue[]): ToolSelection {
  const { tools: given, tool_choice, parallel_tool_calls } = body.value;
  const list = listOf(given);
  const tooMany = toolCountIssues(list.length, limits);
  issues.push(
    ...tooMany,
    ...governedFields.issues({ tools: tooMany.length > 0 ? [] : given, tool_choice, parallel_tool_calls }),
  );
  const tools = declareTools(list.slice(0, limits.tools).flatMap(entryOf), body, limits, issues);
  const named = isObject(tool_choice) && isObject(tool_choice.function) ? tool_choice.function.name : undefined;
  if (typeof named === "string" && !tools.has(named)) {
    issues.push({ pointer: "/tool_choice/function/name", message: "must be the name of a tool in tools" });
  }
  for (const legacy of ["functions", "function_call"]) {
    if (body.value[legacy] == null) continue;
    issues.push({ pointer: `/${legacy}`, message: "cannot be governed; use tools and tool_choice" });
  }
  const requested = (tool_choice ?? "auto") as ToolChoice;
  return {
    tools,
    mode: typeof requested === "string" ? requested : "required",
    only: typeof named === "string" ? new Set([named]) : undefined,
    parallel: parallel_tool_calls !== false,
    requested,
  };
}

function readCallRequest(
  body: RequestBody,
  shape: ShapeReader<JsonObject>,
  governed: boolean,
  limits: Limits,
): ReadRequest<CallRequest> {
  const checked = shape.check(body.value);
  const [fields, issues] = checked.ok ? [checked.value, []] : [body.value, [...checked.issues]];
  const request = {
    model: null,
    options: fields as RequestOptions,
    selection: governed ? readSelection(body, limits, issues) : undefined,
    metadata: isObject(fields.metadata) ? fields.metadata : {},
    identifiers: Object.fromEntries(IDENTIFIERS.map((name) => [name, fields[name]])),
    endUsers: [fields.user, fields.safety_identifier].filter(Boolean),
    conversation: listOf(fields.messages),
  };
  return { request, issues };
}

export function readRequest(body: RequestBody, { profiled, limits }: ReadOptions): ReadRequest<ModelRequest> {
  const { model, stream, tool_advice, response_format: format } = body.value;
  const { request, issues } = readCallRequest(body, chatRequest, profiled || tool_advice != null, limits);
  const structured = isObject(format) && (format.type === "json_schema" || format.type === "json_object");
  return { request: { ...request, model: model as string, stream: stream === true, structured }, issues };
}

export function readAssessment(body: RequestBody, { limits }: ReadOptions): ReadRequest<AssessedRequest> {
  const { request, issues } = readCallRequest(body, assessRequest, true, limits);
  return { request: { ...request, calls: () => proposalsFrom(listOf(body.value.tool_calls), body.text) }, issues };
}
