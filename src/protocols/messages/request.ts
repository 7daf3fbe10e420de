// Reads the body of a Messages request, or of `assess` in that form.

import { Type } from "@sinclair/typebox";
import type { ToolCall } from "../../base/calls.ts";
import { CountersignError, invalidRequest } from "../../base/errors.ts";
import { listOf } from "../../base/json/lenient.ts";
import { AnyObject, Closed, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { AssessedRequest, ModelRequest, ReadOptions, ReadRequest, RequestBody } from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { AssessOptions, assessmentOf, type OwnRequestFields, readCallRequest, SharedOptions } from "../request.ts";
import { isCall } from "./blocks.ts";
import { lookAlikeIn, readsTwoWays } from "./hidden-calls.ts";
import { callsIn } from "./reply.ts";
import { MessagesTool, readSelection } from "./tools.ts";
import { conversationOf } from "./transcript.ts";

const Messages = Type.Array(AnyObject());
const System = Type.Union([Type.String(), Type.Array(AnyObject())], { expected: "a text or a list of blocks" });

export const MessagesRequest = Type.Object(
  {
    model: Type.String({ minLength: 1 }),
    messages: Messages,
    stream: Type.Optional(Type.Boolean()),
    ...SharedOptions.properties,
  },
  { description: "Anthropic's Messages request. Fields that are not listed pass through unchanged." },
);

export const MessagesAssessRequest = Closed({
  tools: Type.Array(MessagesTool),
  tool_calls: Type.Array(AnyObject(), { minItems: 1, description: "The `tool_use` blocks of a message." }),
  system: Type.Optional(System),
  messages: Type.Optional(Messages),
  metadata: Type.Optional(AnyObject()),
  ...AssessOptions.properties,
});

const messagesRequest = shapeReader(MessagesRequest);
const assessRequest = shapeReader(MessagesAssessRequest);

const NO_THREADS =
  "A thread would keep withheld calls at the provider, and hide the conversation from the rules. " +
  "Leave out thread, and send every message and tool with each request.";

function ownFields(body: RequestBody, governed: boolean, limits: Limits): OwnRequestFields {
  const { metadata } = body.value;
  const endUser = isObject(metadata) ? metadata.user_id : undefined;
  return {
    selection: governed ? (issues) => readSelection(body, limits, issues) : undefined,
    conversation: governed ? conversationOf(body.value) : [],
    identifiers: { "metadata.user_id": endUser },
    endUsers: endUser ? [endUser] : [],
  };
}

export function readRequest(body: RequestBody, { profiled, limits }: ReadOptions): ReadRequest<ModelRequest> {
  const { model, stream, thread, output_config: config, output_format } = body.value;
  if (thread != null) throw new CountersignError("unsupported_api", NO_THREADS, { param: "thread" });
  const { request, issues } = readCallRequest(body, messagesRequest, ownFields(body, profiled, limits));
  const structured = (output_format ?? (isObject(config) ? config.format : undefined)) != null;
  return { request: { ...request, model: model as string, stream: stream === true, structured }, issues };
}

function assessedCalls({ value, bytes }: RequestBody): ToolCall[] {
  const blocks = listOf(value.tool_calls) as JsonObject[];
  const issues = blocks.flatMap((block, at) => {
    const pointer = `/tool_calls/${at}`;
    if (!isCall(block)) return { pointer, message: "is no call; send only the tool_use blocks of the message" };
    const isAmbiguous = readsTwoWays(block) || lookAlikeIn(block) !== undefined;
    return isAmbiguous ? { pointer, message: "has another name, input or call besides its own; remove it" } : [];
  });
  if (issues.length > 0) throw invalidRequest(issues);
  return callsIn(blocks, "/tool_calls", { text: bytes.toString() });
}

export function readAssessment(body: RequestBody, { limits }: ReadOptions): ReadRequest<AssessedRequest> {
  const read = readCallRequest(body, assessRequest, ownFields(body, true, limits));
  return assessmentOf(read, () => assessedCalls(body));
}
