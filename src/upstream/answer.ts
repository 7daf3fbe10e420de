// A provider's completion: read with every value intact, and written back with the gateway's fields added.

import { type Static, Type } from "@sinclair/typebox";
import { isText, listOf } from "../base/json/lenient.ts";
import { withFields } from "../base/json/members.ts";
import { type JsonDocument, readJson } from "../base/json/read.ts";
import { Closed } from "../base/json/shape.ts";
import { isObject, type JsonObject, writeJson } from "../base/json/value.ts";
import { messageIn, upstreamFailed } from "./failure.ts";
import type { Provider } from "./provider.ts";

export const ModelResolution = Closed({
  requested_model: Type.String({ description: "The name in the request." }),
  served_model: Type.String({ description: "The model that answered, as its provider names it." }),
  substituted: Type.Boolean({ description: "Whether an alias or a fallback sent the request to another model." }),
});
export type ModelResolution = Static<typeof ModelResolution>;

export interface Answer {
  /** Its `choices` are objects, and there is at least one. */
  completion: JsonObject;
  /** As received. Absent for a stream. */
  text?: string;
  document: JsonDocument;
  resolution: ModelResolution;
  /** Whether `text` reads as `completion` does, in every parser. */
  verbatim?: boolean;
  /** What assembling a stream mended, by the object that has a call's name and arguments. */
  notes?: ReadonlyMap<unknown, string[]>;
}

/** Who was asked for what. */
export interface ReplySource {
  provider: Provider;
  requested: string;
  model: string;
}

export interface Payload {
  value: JsonObject;
  document: JsonDocument;
  /** Whether the text may be sent on as it is. */
  verbatim: boolean;
}

const GATEWAY_FIELDS = ["memory_context", "grounding", "model_resolution"];

/** Reads a reply body or stream event. An error in it is thrown, and fields that would pass for the gateway's go. */
export function readPayload(text: string, { limits, redact }: Provider): Payload {
  let document: JsonDocument;
  try {
    document = readJson(text, limits.json_depth);
  } catch (error) {
    if (!(error instanceof RangeError)) throw upstreamFailed("answered 200 with text that is not JSON");
    throw upstreamFailed(`sent JSON nested deeper than ${limits.json_depth} levels (limits.json_depth)`);
  }
  const { value } = document;
  if (!isObject(value) || value.error || value.object === "error") {
    throw upstreamFailed("answered 200 with an error or no completion", messageIn(value, redact));
  }
  let verbatim = document.duplicates.length === 0;
  for (const field of GATEWAY_FIELDS) {
    if (value[field] === undefined) continue;
    delete value[field];
    verbatim = false;
  }
  return { value, document, verbatim };
}

export function resolutionOf({ requested, model }: ReplySource, completion: JsonObject): ModelResolution {
  return {
    requested_model: requested,
    served_model: isText(completion.model) ? completion.model : model,
    substituted: model !== requested,
  };
}

/** A filtered choice may come with a reason and no message. */
function isChoice(choice: unknown): boolean {
  return isObject(choice) && (isObject(choice.message) || (choice.message == null && isText(choice.finish_reason)));
}

export function readAnswer(text: string, origin: ReplySource): Answer {
  const { value: completion, document, verbatim } = readPayload(text, origin.provider);
  const choices = listOf(completion.choices);
  if (choices.length === 0 || !choices.every(isChoice)) throw upstreamFailed("answered 200 with no completion");
  return { completion, text, document, verbatim, resolution: resolutionOf(origin, completion) };
}

/** The completion as received, with the gateway's fields at its top level. Not for a completion that was changed since. */
export function answerText({ completion, text, verbatim }: Answer, extras: JsonObject): string {
  if (text === undefined || !verbatim) {
    return writeJson({ ...completion, ...extras });
  }
  return withFields(text, extras);
}
