// Waits out a deployment's rate limit and load shedding, which break no promise.

import { setTimeout as delay } from "node:timers/promises";
import { CountersignError } from "../errors.ts";

const MAX_WAITS = 120;

export const isTurnedAway = (code: unknown): code is "rate_limited" | "overloaded" =>
  code === "rate_limited" || code === "overloaded";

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
