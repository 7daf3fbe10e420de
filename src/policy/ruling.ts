// Reads what the rules answered. Nothing about its shape is trusted.

import { Charge, Term } from "../base/conditions.ts";
import { decimalOf, MAX_WHOLE_DIGITS, roundToUnits } from "../base/decimal.ts";
import { describeIssues } from "../base/errors.ts";
import { readJson } from "../base/json/read.ts";
import { shapeReader } from "../base/json/shape.ts";
import { isObject, writeJson } from "../base/json/value.ts";
import type { Reason } from "../base/verdict.ts";

const MAX_CHARGES = 100;

export interface Ruling {
  block: Reason[];
  ask: Reason[];
  act: Reason[];
  approval: Term[];
  /** Absent if there is no charge. */
  budget?: Charge[];
  /** What was malformed. Any entry is an `advice_error`. */
  errors: string[];
  /** The rules did not finish, for a reason such as a timeout that another try may not meet. */
  retryable?: boolean;
  /** Set when the rules evaluated a history that is incomplete: why it is. */
  history_gap?: string;
}

const terms = shapeReader(Term);
const shown = (value: unknown): string => String(JSON.stringify(value)).slice(0, 500);

const charges = shapeReader(Charge);

/** `text` is the JSON of a member of `budget`. Answers with what is wrong, if it is no charge. */
function readCharge(text: string): Charge | string {
  const given = readJson(text).value;
  if (!isObject(given)) return "a charge is an object with a name, key, limit and window_seconds";
  const charge: Record<string, unknown> = { amount: 1, over: "ask", ...given };
  for (const [field, round] of [
    ["amount", "up"],
    ["limit", "down"],
  ] as const) {
    const written = writeJson(charge[field] ?? null);
    const units = /^-?\d/.test(written) ? roundToUnits(written, round) : undefined;
    if (units === undefined) return `/${field}: must be a number of zero or more, under 1e${MAX_WHOLE_DIGITS}`;
    charge[field] = decimalOf(units);
  }
  const checked = charges.check(charge);
  if (!checked.ok) return describeIssues(checked.issues);
  const { name, key, amount, limit, window_seconds, over, approval } = checked.value;
  return { name, key, amount, limit, window_seconds, over, ...(approval && { approval }) };
}

function readCharges(texts: unknown[], ruling: Ruling): void {
  if (texts.length > MAX_CHARGES) {
    ruling.errors.push(`budget holds more than ${MAX_CHARGES} charges`);
    return;
  }
  const read: Charge[] = [];
  for (const text of texts.map(String)) {
    const charge = readCharge(text);
    if (typeof charge === "string") ruling.errors.push(`budget holds ${text.slice(0, 500)}: ${charge}`);
    else read.push(charge);
  }
  // Each engine prints an object's keys in an order of its own.
  if (read.length > 0) ruling.budget = read.sort((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
}

export function failedRuling(error: string): Ruling {
  return { block: [], ask: [], act: [], approval: [], errors: [error] };
}

/** `decision` is the value of `countersign/decision`: an object with the sets. Older bundles have no `budget`. */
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
  if (decision.budget !== undefined) readCharges(members("budget"), ruling);
  return ruling;
}
