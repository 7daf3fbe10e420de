// Reads the body of a Responses request, or of `assess` in that form.

import { Type } from "@sinclair/typebox";
import type { ToolCall } from "../../base/calls.ts";
import { CountersignError, invalidRequest } from "../../base/errors.ts";
import { listOf } from "../../base/json/lenient.ts";
import { AnyObject, Closed, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { AssessedRequest, ModelRequest, ReadOptions, ReadRequest, RequestBody } from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { AssessOptions, assessmentOf, type OwnRequestFields, readCallRequest, SharedOptions } from "../request.ts";
import { CallReader, readsTwoWays } from "./calls.ts";
import { inputOf, isInert, isOutput } from "./items.ts";
import { ResponsesToolChoice, readSelection } from "./tools.ts";

const Input = Type.Union([Type.String(), Type.Array(AnyObject())], { expected: "a text or a list of items" });

export const ResponsesRequest = Type.Object(
  {
    model: Type.String({ minLength: 1 }),
    input: Type.Optional(Input),
    previous_response_id: Type.Optional(Type.String()),
    stream: Type.Optional(Type.Boolean()),
    ...SharedOptions.properties,
  },
  { description: "OpenAI's Responses request. Fields that are not listed pass through unchanged." },
);

export const ResponsesAssessRequest = Closed({
  tools: Type.Optional(Type.Array(AnyObject())),
  tool_choice: Type.Optional(ResponsesToolChoice),
  tool_calls: Type.Array(AnyObject(), { minItems: 1, description: "Call items of a response's `output`." }),
  instructions: Type.Optional(Type.String()),
  input: Type.Optional(Input),
  previous_response_id: Type.Optional(Type.String()),
  metadata: Type.Optional(AnyObject()),
  ...AssessOptions.properties,
});

const responsesRequest = shapeReader(ResponsesRequest);
const assessRequest = shapeReader(ResponsesAssessRequest);

/** The provider would keep a withheld call where the caller, or another tenant, could fetch it. */
const REFUSED = {
  background: "A background response is fetched later, past the gateway's checks. Leave out background, and stream.",
  conversation:
    "A stored conversation would keep withheld calls. Send the items in input, or use previous_response_id.",
};

export function refuseStoredState(body: JsonObject): void {
  for (const [param, message] of Object.entries(REFUSED)) {
    if ((body[param] ?? false) !== false) throw new CountersignError("unsupported_api", message, { param });
  }
}

function ownFields(body: RequestBody, governed: boolean, limits: Limits): OwnRequestFields {
  const { instructions, previous_response_id, metadata } = body.value;
  return {
    selection: governed ? (issues) => readSelection(body, limits, issues) : undefined,
    conversation: [...(instructions ? [{ instructions }] : []), ...inputOf(body.value)],
    identifiers: { previous_response_id },
    endUsers: isObject(metadata) ? [metadata.user_id] : [],
  };
}

export function readRequest(body: RequestBody, { profiled, limits }: ReadOptions): ReadRequest<ModelRequest> {
  const { model, stream, text } = body.value;
  refuseStoredState(body.value);
  const { request, issues } = readCallRequest(body, responsesRequest, ownFields(body, profiled, limits));
  const format = isObject(text) && isObject(text.format) ? text.format.type : undefined;
  const structured = format === "json_schema" || format === "json_object";
  return { request: { ...request, model: model as string, stream: stream === true, structured }, issues };
}

function assessedCalls(body: JsonObject): ToolCall[] {
  const items = listOf(body.tool_calls).filter(isObject);
  const issues = items.flatMap((item, at) => {
    const pointer = `/tool_calls/${at}`;
    if (isInert(item) || isOutput(item)) return { pointer, message: "is no call; send only the calls of the output" };
    return readsTwoWays(item) ? { pointer, message: "has other arguments or another call besides its own" } : [];
  });
  if (issues.length > 0) throw invalidRequest(issues);
  return new CallReader(body).read(items);
}

export function readAssessment(body: RequestBody, { limits }: ReadOptions): ReadRequest<AssessedRequest> {
  const read = readCallRequest(body, assessRequest, ownFields(body, true, limits));
  return assessmentOf(read, () => assessedCalls(body.value));
}
