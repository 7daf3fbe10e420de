// Waits out a deployment's rate limit and load shedding, which break no promise.

import { setTimeout as delay } from "node:timers/promises";
import { CountersignError } from "../../base/errors.ts";
import type { Answered } from "../client.ts";

const MAX_WAITS = 120;

const isLimited = (code: unknown): code is "rate_limited" | "overloaded" =>
  code === "rate_limited" || code === "overloaded";

/** Throws what `withRetries` waits out. A proxy's own 429 has no code. */
export function throwIfLimited(answer: Answered): Answered {
  const code = answer.status === 429 ? "rate_limited" : answer.body?.error?.code;
  if (isLimited(code)) throw new CountersignError(code, `Requests are turned away: ${answer.text}`);
  return answer;
}

export async function withRetries<T>(attempt: () => Promise<T>): Promise<T> {
  for (let waits = 0; ; waits++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof CountersignError && isLimited(error.code)) || waits === MAX_WAITS) throw error;
      await delay(1000);
    }
  }
}
