// The session and the end user that a request's receipts are filed under.

import { digestOf } from "../base/json/canonical.ts";
import { listOf } from "../base/json/lenient.ts";
import { Name, shapeReader } from "../base/json/shape.ts";
import { isObject } from "../base/json/value.ts";
import type { CallRequest } from "../base/protocol.ts";
import type { Caller } from "../identity/caller.ts";

/** Of each opening message. It tells conversations apart, and keeps the cost of a long one down. */
const OPENING_CHARACTERS = 4000;

const name = shapeReader(Name());

/** The names in the protocol's own fields. A value that no principal could be named is left out, as it may be large. */
export function endUserNames({ endUsers }: CallRequest): string[] {
  return endUsers.flatMap((value) => {
    const checked = name.check(typeof value === "number" ? String(value) : value);
    return checked.ok ? [checked.value] : [];
  });
}

/** Only a session that the caller sent is shown to the rules, or can carry an approval. */
export const sentSession = ({ options, identifiers }: CallRequest): string | null =>
  options.session_id ?? (identifiers.session_header as string | undefined) ?? null;

/** What the user said before the model first answered. System prompts are left out, since many change each turn. */
function openingOf({ conversation, identifiers }: CallRequest): string[] {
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

export interface Attribution {
  session_id: string;
  user_id: string | undefined;
}

/** For search alone: two conversations may begin alike. Those with no known beginning share a session for the day. */
export function attributionOf({ tenant, principal }: Caller, request: CallRequest, now: Date): Attribution {
  const user_id = request.options.user_id ?? endUserNames(request)[0];
  const sent = sentSession(request);
  if (sent !== null) return { session_id: sent, user_id };
  const opening = openingOf(request);
  const beginning = opening.length > 0 ? opening : now.toISOString().slice(0, 10);
  const digest = digestOf(JSON.stringify([tenant, principal, user_id, beginning]));
  return { session_id: `derived_${digest.slice(-24)}`, user_id };
}
