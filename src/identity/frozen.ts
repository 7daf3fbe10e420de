// Which freeze stops a call, and what its caller is told. It needs no store.

import { CountersignError } from "../base/errors.ts";
import { matchesGlob } from "../base/glob.ts";
import type { FreezeRow } from "./freezes.ts";

/** Of the freezes that apply to a caller, one that stops a call of any of these tools. */
export function freezeOn(applying: readonly FreezeRow[], tools: readonly string[]): FreezeRow | undefined {
  return applying.find(({ scope, name }) => tools.some((tool) => scope !== "tool" || matchesGlob(name, tool)));
}

export const frozenReason = ({ scope, name }: FreezeRow): { code: "frozen"; message: string } => ({
  code: "frozen",
  message: `an admin has frozen the ${scope} ${name}`,
});

export const frozenError = (freeze: FreezeRow): CountersignError =>
  new CountersignError("frozen", `The request is refused: ${frozenReason(freeze).message}.`);
