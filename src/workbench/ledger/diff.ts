// Replays the receipts of an export under a candidate bundle, and groups what changes.

import { decodeJwt } from "jose";
import { reuseSeconds } from "../../approvals/reuse.ts";
import { isEditable, lifetimeSeconds, meetsTerms, termsOrDefault, type Voter } from "../../approvals/terms.ts";
import type { BudgetUsage, Term } from "../../base/conditions.ts";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";
import { type Reason, VERDICTS, type Verdict } from "../../base/verdict.ts";
import { checkRecorded, usageIn } from "../../judge/budgets/usage.ts";
import { isAdviceError } from "../../judge/doubts.ts";
import { codesOf } from "../../judge/input.ts";
import { parseInSandbox } from "../../judge/parsers/arguments.ts";
import { replay, storedDoubts } from "../../judge/replay.ts";
import type { Bundle } from "../../policy/bundle.ts";
import type { FactName, PolicyInput } from "../../policy/input.ts";
import type { EntryLine } from "../../receipts/checkpoint.ts";
import type { EntryClaims, JudgementClaims } from "../../receipts/claims.ts";
import type { JudgementDetails } from "../../receipts/receipt.ts";
import { ExportedBundles, type Line } from "./read.ts";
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

export interface JudgedInput {
  verdict: Verdict;
  input: string;
  /** The usage that it saw. */
  budgets?: BudgetUsage[] | undefined;
  /** The bundle that judged it. */
  bundle: Bundle;
}

const END_USER = "end user";

/** The smallest sets of approvers that meet the terms: one with no end user, and one for each term that admits them. */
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

/** A changed key may be a wider one, which one call cannot show. */
function reusesMore(next: Term[], terms: Term[]): boolean {
  const keysOf = (some: Term[]): string =>
    [...new Set(some.map(({ reuse }) => JSON.stringify(reuse?.key)))].sort().join();
  const seconds = reuseSeconds(next);
  return seconds !== undefined && (seconds > (reuseSeconds(terms) ?? 0) || keysOf(next) !== keysOf(terms));
}

/** Whether `next` releases a hold that `terms` would not. */
function asksLess(next: Term[], terms: Term[]): boolean {
  const hold = { principal: "requester", user_id: END_USER, terms: termsOrDefault(terms) };
  if (lifetimeSeconds(next) > lifetimeSeconds(terms)) return true;
  if (reusesMore(next, terms) || (isEditable(next) && !isEditable(terms))) return true;
  return leastApprovers(termsOrDefault(next)).some((approvers) => !meetsTerms(hold, approvers));
}

const termsReason = (terms: Term[]): Reason => ({ code: "approval", message: JSON.stringify(termsOrDefault(terms)) });

/** The input with its arguments parsed as the candidate wants them, or why they could not be. */
async function inputFor({ sandbox }: Replays, candidate: Bundle, stored: JudgedInput): Promise<PolicyInput | string> {
  const input = readJson(stored.input).value as PolicyInput;
  const { parsed, doubts } = await parseInSandbox(sandbox, candidate.parsers, input.call, "replay");
  const others = storedDoubts(input.doubts.filter((code) => code !== "parse_incomplete"));
  return doubts.find(isAdviceError)?.message ?? { ...input, parsed, doubts: codesOf([...others, ...doubts]) };
}

/** The fields of the history are not asked of an input that has no history at all, which is reason enough. */
function hasFact(input: PolicyInput, fact: FactName): boolean {
  const [name, field] = fact.split(".") as [string, string?];
  if (field) return (input.history ?? []).every((entry) => field in entry);
  return name in input || (name === "history_gap" && "history" in input);
}

/** Undefined when nothing changes. */
async function changeOf(replays: Replays, candidate: Bundle, stored: JudgedInput): Promise<Change | undefined> {
  const { rules } = replays;
  const input = JSON.parse(stored.input) as PolicyInput;
  const tool = input.call.name;
  const unknown = (code: string, message: string): Change => {
    return { direction: "unknown", tool, from: stored.verdict, to: null, was: null, now: { code, message } };
  };
  if (input.guard && !candidate.hasGuard) return unknown("guard_missing", "the candidate lacks the guard");
  // The guard alone is given only some of a call's values.
  if (!stored.bundle.facts.has("sources") && candidate.facts.has("sources")) {
    return unknown("facts_missing", "the receipt lacks input.sources");
  }
  // If a fact could not be computed for the old bundle, the input has an `advice_error` that the candidate might not get.
  const wanted = input.doubts.includes("advice_error") ? stored.bundle.facts : [];
  const absent = [...new Set([...candidate.facts, ...wanted])].filter((fact) => !hasFact(input, fact));
  if (absent.length > 0) {
    return unknown("facts_missing", `the receipt lacks ${absent.map((fact) => `input.${fact}`).join(" and ")}`);
  }

  const next = sameJson(candidate.parsers, stored.bundle.parsers) ? input : await inputFor(replays, candidate, stored);
  if (typeof next === "string") return unknown("advice_error", next);
  const ruled = await replay(rules, candidate, next === input ? stored.input : writeJson(next), next.doubts);
  const after = checkRecorded(ruled, stored.budgets);
  // What was recorded says nothing of another counter, window or amount.
  const unseen = after.charges?.find(
    (charge) => !usageIn(stored.budgets?.filter(({ amount }) => amount === charge.amount) ?? [], charge),
  );
  const unchanged =
    unseen && after.verdict !== "BLOCK"
      ? unknown("usage_missing", `the receipt lacks the usage of the budget ${JSON.stringify(unseen.name)}`)
      : undefined;
  if (after.verdict === stored.verdict && after.verdict !== "ASK") return unchanged;
  // A receipt has no terms, and its ASK may have been a timeout, so the old rules are asked again.
  const before = checkRecorded(await replay(rules, stored.bundle, stored.input, input.doubts), stored.budgets);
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
  if (from !== "ASK" || JSON.stringify(before.terms) === JSON.stringify(after.terms)) return unchanged;
  const terms = { was: termsReason(before.terms), now: termsReason(after.terms) };
  if (asksLess(after.terms, before.terms)) return { direction: "loosened", ...change, ...terms };
  return asksLess(before.terms, after.terms) ? { direction: "tightened", ...change, ...terms } : undefined;
}

/** For each direction, so that tightened calls never crowd out a loosened one. */
const MAX_GROUPS = 50;
const EXAMPLES = 3;

export interface ChangeGroup extends Change {
  count: number;
  /** The ids of the first few. */
  receipts: string[];
}

export interface DiffReport extends Record<Direction, number> {
  unchanged: number;
  /** Less those whose arguments did not parse, which no rule can change. */
  replayed: number;
  /** Not replayed, since retention has erased their input. */
  erased: number;
  /** The largest first within each direction. Calls past the last group are only counted. */
  groups: ChangeGroup[];
}

export interface DiffOptions {
  candidate: Bundle;
  replays: Replays;
  since?: Date | undefined;
}

/** A reason with no code of its own is known by its message, less the values in it. */
const kindOf = (reason: Reason | null): string | undefined =>
  reason?.code.match(/^(rule_|approval$|facts_missing$)/)
    ? reason.message.replace(/[\d.]+|"[^"]*"(?!:)/g, "")
    : reason?.code;

class Diff {
  readonly #options: DiffOptions;
  readonly #bundles = new ExportedBundles();
  readonly #counts = { loosened: 0, unknown: 0, tightened: 0, unchanged: 0, replayed: 0, erased: 0 };
  readonly #groups: Record<Direction, Map<string, ChangeGroup>> = {
    loosened: new Map(),
    unknown: new Map(),
    tightened: new Map(),
  };

  constructor(options: DiffOptions) {
    this.#options = options;
  }

  async run(lines: AsyncIterable<Line>): Promise<DiffReport> {
    let whole = false;
    for await (const { number, value } of lines) {
      if (!value) throw damaged(number, "it is not a line of an export");
      const fault = value.type === "bundle" && this.#bundles.add(value);
      if (fault) throw damaged(number, fault);
      if (value.type === "entry") await this.#entry(number, value);
      whole = value.type === "checkpoint";
    }
    await this.#options.replays.settled();
    if (!whole) throw new CountersignError("invalid_setting", "The export ends with no checkpoint: it was cut off.");
    const sorted = (direction: Direction): ChangeGroup[] =>
      [...this.#groups[direction].values()].sort((a, b) => b.count - a.count);
    return { ...this.#counts, groups: DIRECTIONS.flatMap(sorted) };
  }

  async #entry(number: number, { jws, input, details }: EntryLine): Promise<void> {
    const { candidate, replays, since } = this.#options;
    const { jti, kind, iat, verdict, input_digest, bundle_digest, budgets_digest } = claimsOf(number, jws);
    const bundle = input === null ? undefined : this.#bundles.get(bundle_digest);
    if (kind !== "receipt" || (since && (iat + 1) * 1000 <= since.getTime())) return;
    if (input === null) {
      // No rule runs on arguments that do not parse.
      this.#counts[input_digest === null ? "unchanged" : "erased"]++;
      return;
    }
    if (!bundle) throw damaged(number, `the export lacks the bundle ${bundle_digest}`);
    const budgets = budgets_digest === undefined ? undefined : usageOf(number, details);
    const work = changeOf(replays, candidate, { verdict, input, bundle, budgets }).then(
      (change) => this.#count(jti, change),
      (error: unknown) => Promise.reject(damaged(number, messageOf(error))),
    );
    await replays.add(work, input.length);
  }

  #count(id: string, change: Change | undefined): void {
    this.#counts.replayed++;
    this.#counts[change?.direction ?? "unchanged"]++;
    if (!change) return;
    const groups = this.#groups[change.direction];
    const key = JSON.stringify([change.tool, change.from, change.to, kindOf(change.was), kindOf(change.now)]);
    const group = groups.get(key) ?? { ...change, count: 0, receipts: [] };
    if (group.count++ < EXAMPLES) group.receipts.push(id);
    if (groups.size < MAX_GROUPS) groups.set(key, group);
  }
}

function damaged(line: number, why: string): CountersignError {
  return new CountersignError("invalid_setting", `Cannot replay line ${line} of the export: ${why}.`);
}

function usageOf(line: number, details: string | null): BudgetUsage[] | undefined {
  try {
    return (JSON.parse(details ?? "") as JudgementDetails).budgets;
  } catch {
    throw damaged(line, "its details cannot be read");
  }
}

function claimsOf(line: number, jws: string): EntryClaims & JudgementClaims {
  try {
    return decodeJwt<EntryClaims & JudgementClaims>(jws);
  } catch {
    throw damaged(line, "its entry is not a JWS");
  }
}

export function diffExport(lines: AsyncIterable<Line>, options: DiffOptions): Promise<DiffReport> {
  return new Diff(options).run(lines);
}
