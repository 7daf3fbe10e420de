// Applies changes to an index: a small one in one go, and a large one in slices.

import type { TimeSlicer } from "../../base/time-slicer.ts";
import type { MemoryIndex } from "../search/index.ts";
import type { Loaded } from "./rows.ts";

export interface Update {
  loaded: Loaded[];
  retired: string[];
}

/** The characters of an update that is applied in one go. */
const SMALL = 16_000;
/** What a memory costs besides its text, in characters. */
const OVERHEAD = 50;

/** Retiring comes first, so old and new are never both there. */
const stepsOf = ({ loaded, retired }: Update): (string | Loaded)[] => [...retired, ...loaded];

function take(index: MemoryIndex, step: string | Loaded): void {
  if (typeof step === "string") index.retire(step);
  else index.add(step.memory, step.vector);
}

export function applyIfSmall(index: MemoryIndex, update: Update): boolean {
  const steps = stepsOf(update);
  let characters = 0;
  for (const step of steps) {
    const memory = typeof step === "string" ? index.get(step)?.memory : step.memory;
    characters += OVERHEAD + (memory?.content.length ?? 0);
  }
  if (characters > SMALL) return false;
  for (const step of steps) take(index, step);
  return true;
}

export async function apply(index: MemoryIndex, update: Update, pace: TimeSlicer): Promise<void> {
  for (const step of stepsOf(update)) {
    if (pace.due) await pace.rest();
    take(index, step);
  }
}
