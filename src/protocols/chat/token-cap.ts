// Whether the token cap may have cut a choice short. Some providers label such a choice as finished.

import { isObject, type JsonObject } from "../../base/json/value.ts";

/** What the model wrote in one choice. */
export interface Written {
  /** No token is shorter than a byte, so this is also the most tokens that it can have taken. */
  bytes: number;
  /** Whether its last call came with no arguments, as one does that is cut off after its name. */
  endsBlank: boolean;
}

/** Texts of one length differ in their tokens, so an estimate counts from this share of the cap. */
const NEAR = 0.75;

/** `Number` throws on an object whose `toString` is data. */
const numberOf = (value: unknown): number => (isObject(value) || Array.isArray(value) ? Number.NaN : Number(value));

const countIn = (counts: unknown, key: string): number => (isObject(counts) && numberOf(counts[key])) || 0;

/** One answer for each choice. The cap is on each, but `usage` is their sum, so it is shared out by their lengths. */
export function reachedTokenCap<T>(
  body: JsonObject,
  usage: unknown,
  choices: readonly T[],
  measure: (choice: T) => Written,
): boolean[] {
  const cap = Math.min(...[body.max_tokens, body.max_completion_tokens].map(numberOf).filter((each) => each > 0));
  const used = countIn(usage, "completion_tokens");
  if (used < cap || used >= cap * choices.length) return choices.map(() => used >= cap);

  const written = choices.map(measure);
  const total = written.reduce((sum, { bytes }) => sum + bytes, 0);
  // Tokens that no text shows may all be one choice's.
  const unseen = Math.max(countIn((usage as JsonObject).completion_tokens_details, "reasoning_tokens"), used - total);
  return written.map(({ bytes, endsBlank }) => {
    if (endsBlank) return true;
    if (unseen + bytes < cap) return false;
    // A sum that is exactly the cap may be the count of one choice alone.
    return used === cap || unseen + ((used - unseen) * bytes) / total >= NEAR * cap;
  });
}
