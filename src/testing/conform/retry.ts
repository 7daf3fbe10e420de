// Waits out a deployment's rate limit and load shedding, which break no promise.

import { setTimeout as delay } from "node:timers/promises";
import { CountersignError } from "../../base/errors.ts";
import type { Answered } from "../client.ts";

const MAX_WAITS = 120;

const isTurnedAway = (code: unknown): code is "rate_limited" | "overloaded" =>
  code === "rate_limited" || code === "overloaded";

/** Throws what `patiently` waits out. A proxy's own 429 has no code. */
export function admitted(answer: Answered): Answered {
  const code = answer.status === 429 ? "rate_limited" : answer.body?.error?.code;
  if (isTurnedAway(code)) throw new CountersignError(code, `Requests are turned away: ${answer.text}`);
  return answer;
}

export async function patiently<T>(attempt: () => Promise<T>): Promise<T> {
  for (let waits = 0; ; waits++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof CountersignError && isTurnedAway(error.code)) || waits === MAX_WAITS) throw error;
      await delay(1000);
    }
  }
}
