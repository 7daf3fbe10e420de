// What a candidate bundle would have changed about one stored call.

import { lifetimeSeconds, meetsTerms, termsOrDefault, type Voter } from "../../approvals/terms.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";
import { type Reason, VERDICTS, type Verdict } from "../../base/verdict.ts";
import { isAdviceError } from "../../judge/doubts.ts";
import { codesOf } from "../../judge/input.ts";
import { parseInSandbox } from "../../judge/parsers/arguments.ts";
import { replay, storedDoubts } from "../../judge/replay.ts";
import type { Bundle } from "../../policy/bundle.ts";
import type { PolicyInput } from "../../policy/input.ts";
import type { Term } from "../../policy/ruling.ts";
import type { Replays } from "./replays.ts";

export const DIRECTIONS = ["loosened", "unknown", "tightened"] as const;
export type Direction = (typeof DIRECTIONS)[number];

export interface Change {
  direction: Direction;
  tool: string;
  from: Verdict;
  /** Null when it cannot be known. */
  to: Verdict | null;
  was: Reason | null;
  now: Reason;
}

export interface Stored {
  verdict: Verdict;
  input: string;
  /** The bundle that judged it. */
  bundle: Bundle;
}

const END_USER = "end user";

/** The least that meets the terms: once with no end user, and once for each term that lets them vote. */
function leastApprovers(terms: Term[]): Voter[][] {
  const withEndUser = (chosen: Term | undefined): Voter[] =>
    terms.flatMap((term, at) =>
      Array.from({ length: term.quorum }, (_, seat) => ({
        principal: term === chosen && seat === 0 ? END_USER : `${at}.${seat}`,
        groups: term.group === undefined ? [] : [term.group],
      })),
    );
  return [undefined, ...terms.filter((term) => term.allow_end_user)].map(withEndUser);
}

/** Whether `next` releases a hold that `terms` would not. */
function asksLess(next: Term[], terms: Term[]): boolean {
  const hold = { principal: "requester", user_id: END_USER, terms: termsOrDefault(terms) };
  if (lifetimeSeconds(next) > lifetimeSeconds(terms)) return true;
  return leastApprovers(termsOrDefault(next)).some((approvers) => !meetsTerms(hold, approvers));
}

const termsReason = (terms: Term[]): Reason => ({ code: "approval", message: JSON.stringify(termsOrDefault(terms)) });

/** The input with its arguments parsed as the candidate wants them, or why they could not be. */
async function inputFor({ sandbox }: Replays, candidate: Bundle, stored: Stored): Promise<PolicyInput | string> {
  const input = readJson(stored.input).value as PolicyInput;
  const { parsed, doubts } = await parseInSandbox(sandbox, candidate.parsers, input.call, "replay");
  const others = storedDoubts(input.doubts.filter((code) => code !== "parse_incomplete"));
  return doubts.find(isAdviceError)?.message ?? { ...input, parsed, doubts: codesOf([...others, ...doubts]) };
}

/** Undefined when nothing changes. */
export async function changeOf(replays: Replays, candidate: Bundle, stored: Stored): Promise<Change | undefined> {
  const { rules } = replays;
  const input = JSON.parse(stored.input) as PolicyInput;
  const tool = input.call.name;
  const unknown = (code: string, message: string): Change => {
    return { direction: "unknown", tool, from: stored.verdict, to: null, was: null, now: { code, message } };
  };
  // A fact that the old bundle wanted and did not get left a doubt, which the candidate might not have had.
  const wanted = input.doubts.includes("advice_error") ? stored.bundle.facts : [];
  const absent = [...new Set([...candidate.facts, ...wanted])].filter(
    (fact) => !(fact in input || (fact === "history_gap" && "history" in input)),
  );
  if (absent.length > 0) {
    return unknown("facts_missing", `the receipt lacks ${absent.map((fact) => `input.${fact}`).join(" and ")}`);
  }

  const next = sameJson(candidate.parsers, stored.bundle.parsers) ? input : await inputFor(replays, candidate, stored);
  if (typeof next === "string") return unknown("advice_error", next);
  const after = await replay(rules, candidate, next === input ? stored.input : writeJson(next), next.doubts);
  if (after.verdict === stored.verdict && after.verdict !== "ASK") return undefined;
  // A receipt has no terms, and its ASK may have been a timeout, so the old rules are asked again.
  const before = await replay(rules, stored.bundle, stored.input, input.doubts);
  const from = stored.verdict === "ASK" && before.errors.length === 0 ? before.verdict : stored.verdict;
  const [error] = after.errors;
  if (error && before.errors.length === 0) return unknown("advice_error", error);

  const change = { tool, from, to: after.verdict };
  const step = VERDICTS.indexOf(after.verdict) - VERDICTS.indexOf(from);
  if (step !== 0) {
    // An older release may have given a verdict that the same rules no longer give.
    const was = before.verdict === from ? before.reasons[0] : undefined;
    const reasons = { was: was ?? null, now: after.reasons[0] as Reason };
    return { direction: step < 0 ? "loosened" : "tightened", ...change, ...reasons };
  }
  if (from !== "ASK" || JSON.stringify(before.terms) === JSON.stringify(after.terms)) return undefined;
  const terms = { was: termsReason(before.terms), now: termsReason(after.terms) };
  if (asksLess(after.terms, before.terms)) return { direction: "loosened", ...change, ...terms };
  return asksLess(before.terms, after.terms) ? { direction: "tightened", ...change, ...terms } : undefined;
}
