// Clients send a reply back as part of the conversation, where the rules trust the user and some tools more than the
// model. So a governed reply may speak for neither.

import type { CountersignError } from "../base/errors.ts";
import { isText } from "../base/json/lenient.ts";
import type { JsonObject } from "../base/json/value.ts";
import { upstreamFailed } from "../upstream/failure.ts";

const OTHER_ROLES = ["user", "system", "developer", "tool", "function"];

export const speaksFor = (whom: string): CountersignError => upstreamFailed(`sent a reply that speaks for ${whom}`);

/** Throws a 502 if a message has another's role, or the beginning of one, since some clients join a stream's pieces. */
export function checkRole({ role }: JsonObject): void {
  if (role === "assistant" || !isText(role)) return;
  const other = OTHER_ROLES.find((each) => each.startsWith(role));
  if (other) throw speaksFor(`the role ${other}`);
}
