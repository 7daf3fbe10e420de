// The session and the end user that a request's receipts are filed under.

import { digestOf } from "../base/json/canonical.ts";
import { Name, shapeReader } from "../base/json/shape.ts";
import type { CallRequest } from "../base/protocol.ts";
import type { Caller } from "../identity/caller.ts";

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

export interface Attribution {
  session_id: string;
  user_id: string | undefined;
}

/** For search alone: two conversations may begin alike. Those with no known beginning share a session for the day. */
export function attributionOf({ tenant, principal }: Caller, request: CallRequest, now: Date): Attribution {
  const user_id = request.options.user_id ?? endUserNames(request)[0];
  const sent = sentSession(request);
  if (sent !== null) return { session_id: sent, user_id };
  const opening = request.opening?.() ?? [];
  const beginning = opening.length > 0 ? opening : now.toISOString().slice(0, 10);
  const digest = digestOf(JSON.stringify([tenant, principal, user_id, beginning]));
  return { session_id: `derived_${digest.slice(-24)}`, user_id };
}
