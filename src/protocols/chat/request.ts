// Reads the body of a chat request, or of `assess` in the form of chat completions.

import { type Static, Type } from "@sinclair/typebox";
import { listOf } from "../../base/json/lenient.ts";
import { AnyObject, Closed, shapeReader } from "../../base/json/shape.ts";
import { isObject } from "../../base/json/value.ts";
import { RequestOptions } from "../../base/options.ts";
import type { AssessedRequest, ModelRequest, ReadOptions, ReadRequest, RequestBody } from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { AssessOptions, type OwnRequestFields, readCallRequest } from "../request.ts";
import { proposalsFrom } from "./reply.ts";
import { namedChoice, readSelection } from "./tools.ts";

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
  tools: Type.Array(AnyObject(), { description: "Function tools and custom tools." }),
  tool_calls: Type.Array(AnyObject(), { minItems: 1, description: "In the form of chat completions." }),
  messages: Type.Optional(Messages),
  metadata: Type.Optional(AnyObject()),
  ...AssessOptions.properties,
});
export type AssessRequest = Static<typeof AssessRequest>;

const chatRequest = shapeReader(ChatRequest);
const assessRequest = shapeReader(AssessRequest);

function ownFields(body: RequestBody, governed: boolean, limits: Limits): OwnRequestFields {
  const selection: OwnRequestFields["selection"] = (issues) => readSelection(body, limits, issues);
  return { selection: governed ? selection : undefined, conversation: listOf(body.value.messages) };
}

export function readRequest(body: RequestBody, { profiled, limits }: ReadOptions): ReadRequest<ModelRequest> {
  const { model, stream, tool_advice, response_format: format } = body.value;
  const { request, issues } = readCallRequest(
    body,
    chatRequest,
    ownFields(body, profiled || tool_advice != null, limits),
  );
  const structured = isObject(format) && (format.type === "json_schema" || format.type === "json_object");
  const rewritten = request.selection && namedChoice(body.value);
  return { request: { ...request, model: model as string, stream: stream === true, structured, rewritten }, issues };
}

export function readAssessment(body: RequestBody, { limits }: ReadOptions): ReadRequest<AssessedRequest> {
  const { request, issues } = readCallRequest(body, assessRequest, ownFields(body, true, limits));
  // No provider is asked, so its tools cannot run.
  const selection = request.selection && { ...request.selection, hosted: [] };
  return {
    request: {
      ...request,
      selection,
      calls: () => proposalsFrom(listOf(body.value.tool_calls), body.bytes.toString()),
    },
    issues,
  };
}
