// A provider's reply: read with every value intact, and written back with the gateway's fields added.

import { type Static, Type } from "@sinclair/typebox";
import { CountersignError } from "../base/errors.ts";
import { isText } from "../base/json/lenient.ts";
import { withFields } from "../base/json/members.ts";
import { type JsonDocument, readJson } from "../base/json/read.ts";
import { Closed } from "../base/json/shape.ts";
import { isObject, type JsonObject, writeJson } from "../base/json/value.ts";
import type { ModelProtocol, ModelReply, Payload } from "../base/protocol.ts";
import { reportedFailure, upstreamFailed } from "./failure.ts";
import type { Provider } from "./provider.ts";
import type { ReplyWeight } from "./weight.ts";

export const ModelResolution = Closed({
  requested_model: Type.String({ description: "The name in the request." }),
  served_model: Type.String({ description: "The model that answered, as its provider names it." }),
  substituted: Type.Boolean({ description: "Whether an alias or a fallback sent the request to another model." }),
});
export type ModelResolution = Static<typeof ModelResolution>;

/** Who was asked for what. */
export interface ReplySource {
  protocol: ModelProtocol;
  provider: Provider;
  requested: string;
  model: string;
  weight: ReplyWeight;
}

export interface Answer extends ModelReply {
  resolution: ModelResolution;
}

export const GATEWAY_FIELDS = ["memory_context", "grounding", "model_resolution", "tool_advice"];

/** Reads a reply body or stream event. An error in it is thrown, and fields that would pass for the gateway's go. */
export function readPayload(text: string, { limits, redact }: Provider, weigh?: (values: number) => void): Payload {
  let document: JsonDocument;
  try {
    document = readJson(text, limits.json_depth, undefined, undefined, weigh);
  } catch (error) {
    if (error instanceof CountersignError) throw error;
    if (!(error instanceof RangeError)) throw upstreamFailed("answered 200 with text that is not JSON");
    throw upstreamFailed(`sent JSON nested deeper than ${limits.json_depth} levels (limits.json_depth)`);
  }
  const { value } = document;
  if (!isObject(value) || value.error || value.object === "error") {
    throw reportedFailure("answered 200 with an error or no completion", value, redact);
  }
  let verbatim = document.duplicates.length === 0;
  for (const field of GATEWAY_FIELDS) {
    if (value[field] === undefined) continue;
    delete value[field];
    verbatim = false;
  }
  return { value, document, verbatim };
}

export function answerOf(reply: ModelReply, { requested, model }: ReplySource): Answer {
  const served_model = isText(reply.value.model) ? reply.value.model : model;
  return { ...reply, resolution: { requested_model: requested, served_model, substituted: model !== requested } };
}

export function readAnswer(text: string, source: ReplySource): Answer {
  const payload = readPayload(text, source.provider, source.weight.scanned);
  source.protocol.checkReply(payload.value);
  return answerOf({ ...payload, text }, source);
}

/** The reply as received, with the gateway's fields at its top level. */
export function answerText({ value, text, verbatim }: Answer, fields: JsonObject): string {
  return text !== undefined && verbatim ? withFields(text, fields) : writeJson({ ...value, ...fields });
}
