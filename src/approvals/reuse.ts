// What an approval with `reuse` covers: later calls of its session about which approvers would be asked the same.

import type { Term } from "../base/conditions.ts";
import { canonicalJson, digestOf } from "../base/json/canonical.ts";
import type { Reason } from "../base/verdict.ts";
import type { Decision } from "../judge/verdict.ts";
import type { CallSource } from "./matching.ts";

interface Approved {
  terms: Term[];
  call: { reasons: Reason[] };
}

export type CallToApprove = Decision & { terms: Term[] };

/** Undefined unless every term allows reuse, since a reused call skips them all. */
export function reuseSeconds(terms: Term[]): number | undefined {
  const allowed = terms.flatMap(({ reuse }) => (reuse && reuse.key !== null ? reuse.seconds : []));
  return allowed.length > 0 && allowed.length === terms.length ? Math.min(...allowed) : undefined;
}

/** Equal for the calls of one tool by one caller with the same identifiers. */
export function reuseScope({ scope, identifiers }: Omit<CallSource, "conversation">, tool: string): string {
  // It names the last turn, and so changes within a session.
  const { previous_response_id: _turn, ...lasting } = identifiers;
  const sent = Object.entries(lasting).filter(([, value]) => (value ?? "") !== "");
  return digestOf(canonicalJson([scope, Object.fromEntries(sent), tool]));
}

const canonicalTerms = (terms: Term[]): string => terms.map(canonicalJson).sort().join();

/** Whether the terms are those that were approved, with no reason that the approvers did not read. */
export function asksNoMore({ terms, call }: Approved, later: CallToApprove): boolean {
  const read = new Set(call.reasons.map(canonicalJson));
  const isKnown = (reason: Reason): boolean => reason.code === "approval_required" || read.has(canonicalJson(reason));
  return canonicalTerms(terms) === canonicalTerms(later.terms) && later.reasons.every(isKnown);
}

/** The guard quotes only the start of a long value, so its reason reads the same for others that begin alike. */
const isCutShort = ({ code, message }: Reason): boolean => code === "guard_unvouched" && message.includes('..." in "');

/** Going over a budget is approved for one call at a time, or the budget would bound nothing. */
export function isReusable({ verdict, doubts, reasons, terms }: CallToApprove): boolean {
  const isForOneCall = reasons.some((reason) => reason.code === "over_budget" || isCutShort(reason));
  return verdict === "ASK" && doubts.length === 0 && !isForOneCall && reuseSeconds(terms) !== undefined;
}

/** `later` must be of the same scope. */
export const covers = (approved: Approved, later: CallToApprove): boolean =>
  isReusable(later) && asksNoMore(approved, later);
