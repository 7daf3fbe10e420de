// Reads what the rules answered. Nothing about its shape is trusted.

import { type Static, Type } from "@sinclair/typebox";
import { describeIssues } from "../base/errors.ts";
import { Closed, Name, shapeReader } from "../base/json/shape.ts";
import { isObject } from "../base/json/value.ts";
import type { Reason } from "../base/verdict.ts";

const YEAR_SECONDS = 365 * 86_400;

export const Term = Closed({
  quorum: Type.Integer({ minimum: 1, maximum: 100 }),
  group: Type.Optional(Name()),
  ttl_seconds: Type.Optional(Type.Number({ exclusiveMinimum: 0, maximum: YEAR_SECONDS })),
  allow_end_user: Type.Optional(Type.Boolean()),
});
export type Term = Static<typeof Term>;

export interface Ruling {
  block: Reason[];
  ask: Reason[];
  act: Reason[];
  approval: Term[];
  /** What was malformed. Any entry is an `advice_error`. */
  errors: string[];
  /** The rules did not finish, for a reason such as a timeout that another try may not meet. */
  retryable?: boolean;
  /** Set when the rules evaluated a history that is incomplete: why it is. */
  history_gap?: string;
}

const terms = shapeReader(Term);
const shown = (value: unknown): string => String(JSON.stringify(value)).slice(0, 500);

export function failedRuling(error: string): Ruling {
  return { block: [], ask: [], act: [], approval: [], errors: [error] };
}

/** `decision` is the value of `countersign/decision`: an object with the four sets. */
export function readRuling(decision: unknown): Ruling {
  if (!isObject(decision)) return failedRuling("the rules gave no decision");
  const ruling: Ruling = { block: [], ask: [], act: [], approval: [], errors: [] };
  const members = (set: string): unknown[] => {
    const value = decision[set];
    // WASM returns a set in any order, and a verdict's reasons must be reproducible.
    if (Array.isArray(value))
      return value.length < 2 ? value : value.toSorted((a, b) => (shown(a) < shown(b) ? -1 : 1));
    ruling.errors.push(`${set} is ${shown(value)}, not a set`);
    return set === "block" && value ? [value] : [];
  };

  for (const set of ["block", "ask", "act"] as const) {
    for (const member of members(set)) {
      if (typeof member === "string") ruling[set].push({ code: `rule_${set}`, message: member });
      else if (isObject(member) && typeof member.code === "string" && typeof member.message === "string") {
        ruling[set].push({ code: member.code, message: member.message });
      } else {
        ruling.errors.push(`${set} holds ${shown(member)}; a reason is a string or {code, message}`);
        if (set === "block") ruling.block.push({ code: "rule_block", message: shown(member) });
      }
    }
  }
  for (const member of members("approval")) {
    const term = terms.check(member);
    if (term.ok) ruling.approval.push(term.value);
    else ruling.errors.push(`approval holds ${shown(member)}: ${describeIssues(term.issues)}`);
  }
  return ruling;
}
