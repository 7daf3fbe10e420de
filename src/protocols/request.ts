// What every model protocol reads of a request in the same way: the gateway's own fields, and what a fallback needs.

import { Type } from "@sinclair/typebox";
import type { ToolSelection } from "../base/calls.ts";
import type { ValidationIssue } from "../base/errors.ts";
import { sameJson } from "../base/json/canonical.ts";
import { listOf } from "../base/json/lenient.ts";
import type { ShapeReader } from "../base/json/shape.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import { RequestOptions } from "../base/options.ts";
import type { AssessedRequest, CallRequest, ReadRequest, RequestBody } from "../base/protocol.ts";

export const ToolName = Type.String({ minLength: 1, maxLength: 256 });

export const OPTION_FIELDS: ReadonlySet<string> = new Set(Object.keys(RequestOptions.properties));

/** Refused rather than ignored, so that no caller believes that its calls are judged when they are not. */
const ChatOnly = Type.Optional(
  Type.Null({
    description: "For chat completions alone.",
    expected: "left out: memory and tool_advice are for chat completions alone, and here the key's profile governs",
  }),
);

/** The gateway's own fields in a protocol other than chat completions. */
export const SharedOptions = Type.Object({
  ...Type.Pick(RequestOptions, ["collection_id", "user_id", "session_id", "agent_id", "run_id", "strict_model"])
    .properties,
  ...{ tool_advice: ChatOnly, scope: ChatOnly, features: ChatOnly, grounding_mode: ChatOnly },
});

export const AssessOptions = Type.Pick(RequestOptions, ["tool_advice", "collection_id", "user_id", "session_id"]);

/** The fields by which a request can say whose conversation it is. */
const IDENTIFIERS = ["user_id", "user", "safety_identifier", "prompt_cache_key", "session_id", "agent_id", "run_id"];

/** What a protocol reads in its own way. */
export interface OwnRequestFields extends Pick<CallRequest, "conversation"> {
  /** Left out if the request is not governed. */
  selection: ((issues: ValidationIssue[]) => ToolSelection) | undefined;
  /** Besides those that all protocols have. */
  identifiers?: CallRequest["identifiers"];
  endUsers?: unknown[];
}

/** Of each opening message. It tells conversations apart, and keeps the cost of a long one down. */
const OPENING_CHARACTERS = 4000;

/** System prompts are left out, since many change each turn. */
function openingOf(conversation: readonly unknown[], identifiers: CallRequest["identifiers"] = {}): string[] {
  const texts: string[] = [];
  // The provider keeps the beginning of such a conversation.
  if (identifiers.previous_response_id) return texts;
  for (const item of conversation) {
    const { role, type, content } = isObject(item) ? item : {};
    if (role === "assistant" || (role === undefined && type !== undefined && texts.length > 0)) break;
    if (role !== "user") continue;
    for (const part of typeof content === "string" ? [{ text: content }] : listOf(content)) {
      if (isObject(part) && typeof part.text === "string") texts.push(part.text.slice(0, OPENING_CHARACTERS));
    }
  }
  return texts;
}

export function readCallRequest(
  { value }: RequestBody,
  shape: ShapeReader<JsonObject>,
  { selection, conversation, identifiers, endUsers = [] }: OwnRequestFields,
): ReadRequest<CallRequest> {
  const checked = shape.check(value);
  const [fields, issues] = checked.ok ? [checked.value, []] : [value, [...checked.issues]];
  const request = {
    model: null,
    options: fields as RequestOptions,
    selection: selection?.(issues),
    metadata: isObject(fields.metadata) ? fields.metadata : {},
    identifiers: { ...Object.fromEntries(IDENTIFIERS.map((name) => [name, fields[name]])), ...identifiers },
    endUsers: [fields.user, fields.safety_identifier, ...endUsers].filter(Boolean),
    conversation,
    opening: () => openingOf(conversation, identifiers),
  };
  return { request, issues };
}

/** No provider is asked for an assessment, so its hosted tools cannot run. */
export function assessmentOf(
  { request, issues }: ReadRequest<CallRequest>,
  calls: AssessedRequest["calls"],
): ReadRequest<AssessedRequest> {
  return {
    request: { ...request, selection: request.selection && { ...request.selection, hosted: [] }, calls },
    issues,
  };
}

/**
 * The fields that are not `plain`, and have other than their `defaults`. A field that the gateway does not know is a
 * need too: it cannot tell that ignoring it is harmless.
 */
export function fieldNeeds(
  body: JsonObject,
  plain: ReadonlySet<string>,
  defaults: ReadonlyMap<string, unknown>,
): Set<string> {
  const needs = new Set<string>();
  for (const [field, value] of Object.entries(body)) {
    if (value == null || plain.has(field)) continue;
    if (!defaults.has(field) || !sameJson(defaults.get(field), value)) needs.add(field);
  }
  return needs;
}
