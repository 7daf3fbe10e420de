// Keeps a reply that was stored under a mode which withholds nothing from replaying once the key's profile does withhold.

import { CountersignError } from "../base/errors.ts";
import type { Governance, Mode } from "../contract/governance.ts";
import type { Advice } from "./advice.ts";
import type { PipelineReply } from "./context.ts";

type Advised = { tool_advice?: Advice };
type StoredBody = Advised & { memory_context?: Advised };

const withholds = (mode: Mode | undefined): boolean => mode === "enforce" || mode === "hold";

/** Undefined for a completion that was not governed. */
export function adviceIn(completion: string): Advice | undefined {
  const { tool_advice, memory_context } = JSON.parse(completion) as StoredBody;
  return tool_advice ?? memory_context?.tool_advice;
}

export const profileChanged = (): CountersignError =>
  new CountersignError(
    "idempotency_spent",
    "The key's profile has changed its mode since this Idempotency-Key was used. Send the request with a new one.",
  );

/** `tools` names the calls that the reply lets run. */
export function checkReplay(
  { text, replayed }: PipelineReply,
  { source, mode }: Governance,
  adviceOf: (text: string) => Advice | undefined,
  tools: () => string[],
): void {
  if (!replayed || source !== "profile" || !withholds(mode)) return;
  if (!withholds(adviceOf(text)?.mode) && tools().length > 0) throw profileChanged();
}
