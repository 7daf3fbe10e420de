// Replays the receipts of an export under a candidate bundle, and groups what changes.

import { decodeJwt } from "jose";
import { reuseSeconds } from "../../approvals/reuse.ts";
import { isEditable, lifetimeSeconds, termsOrDefault, unmetBy } from "../../approvals/terms.ts";
import type { Term } from "../../base/conditions.ts";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { readJson } from "../../base/json/read.ts";
import { type Reason, VERDICTS, type Verdict } from "../../base/verdict.ts";
import { checkRecorded, usageIn } from "../../judge/budgets/usage.ts";
import type { Doubt } from "../../judge/doubts.ts";
import { replay } from "../../judge/replay.ts";
import type { Bundle } from "../../policy/bundle.ts";
import { protocolOf } from "../../protocols/protocols.ts";
import type { EntryLine } from "../../receipts/checkpoint.ts";
import type { EntryClaims, JudgementClaims } from "../../receipts/claims.ts";
import { type Candidate, inputIn, type JudgedInput, type Prediction, predict } from "./candidate.ts";
import { Forecast, type ForecastCall, type ForecastReport } from "./forecast.ts";
import { type Counted, Groups, kindOf } from "./groups.ts";
import type { ObservedDetails } from "./observed.ts";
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

/** A changed key may be a wider one, which one call cannot show. */
function reusesMore(next: Term[], terms: Term[]): boolean {
  const keysOf = (some: Term[]): string =>
    [...new Set(some.map(({ reuse }) => JSON.stringify(reuse?.key)))].sort().join();
  const seconds = reuseSeconds(next);
  return seconds !== undefined && (seconds > (reuseSeconds(terms) ?? 0) || keysOf(next) !== keysOf(terms));
}

/** Whether `next` releases a hold that `terms` would not. */
function asksLess(next: Term[], terms: Term[]): boolean {
  if (lifetimeSeconds(next) > lifetimeSeconds(terms)) return true;
  if (reusesMore(next, terms) || (isEditable(next) && !isEditable(terms))) return true;
  return unmetBy(termsOrDefault(next), termsOrDefault(terms)).length > 0;
}

const termsReason = (terms: Term[]): Reason => ({ code: "approval", message: JSON.stringify(termsOrDefault(terms)) });

const unknownChange = ({ input, verdict }: JudgedInput, now: Reason): Change => ({
  direction: "unknown",
  tool: input.call.name,
  from: verdict,
  to: null,
  was: null,
  now,
});

/** Undefined when nothing changes. */
async function changeOf({ rules }: Replays, stored: JudgedInput, ruled: Prediction): Promise<Change | undefined> {
  const { input } = stored;
  const tool = input.call.name;
  const unknown = (code: string, message: string): Change => unknownChange(stored, { code, message });
  if ("unknown" in ruled) return unknownChange(stored, ruled.unknown);
  if (stored.withheld && (ruled.mode === "observe" || ruled.mode === "annotate")) {
    const now = { code: `mode_${ruled.mode}`, message: "the profile would no longer withhold it" };
    return { direction: "loosened", tool, from: stored.verdict, to: ruled.verdict, was: null, now };
  }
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
  const before = checkRecorded(await replay(rules, stored.bundle, stored.text, input.doubts), stored.budgets);
  const from = stored.verdict === "ASK" && before.errors.length === 0 ? before.verdict : stored.verdict;
  const [error] = after.errors;
  if (error && before.errors.length === 0) return unknown("advice_error", error);

  const change = { tool, from, to: after.verdict };
  const step = VERDICTS.indexOf(after.verdict) - VERDICTS.indexOf(from);
  if (step !== 0) {
    // An older release may have given a verdict that the same rules no longer give.
    const was = before.verdict === from ? before.reasons[0] : undefined;
    const { code, message } = after.reasons[0] as Reason;
    const proviso =
      unseen && step < 0 ? `, if the budget ${JSON.stringify(unseen.name)} has room, which is not known` : "";
    const reasons = { was: was ?? null, now: { code, message: message + proviso } };
    return { direction: step < 0 ? "loosened" : "tightened", ...change, ...reasons };
  }
  if (from !== "ASK" || JSON.stringify(before.terms) === JSON.stringify(after.terms)) return unchanged;
  const terms = { was: termsReason(before.terms), now: termsReason(after.terms) };
  if (asksLess(after.terms, before.terms)) return { direction: "loosened", ...change, ...terms };
  return asksLess(before.terms, after.terms) ? { direction: "tightened", ...change, ...terms } : unchanged;
}

export type ChangeGroup = Counted<Change>;

export interface DiffReport extends Record<Direction, number> {
  unchanged: number;
  /** Less those that were frozen or whose arguments did not parse, which no rule can change. */
  replayed: number;
  /** Not replayed, since retention has erased their input. */
  erased: number;
  /** The largest first within each direction. Calls past the last group are only counted. */
  groups: ChangeGroup[];
  /** Calls that were only observed all ran, so they are counted here and cannot be loosened. */
  observed: ForecastReport;
}

export interface DiffOptions {
  candidate: Candidate;
  /** Only its calls are replayed. */
  profile?: string | undefined;
  replays: Replays;
  since?: Date | undefined;
}

type ReceiptClaims = EntryClaims & JudgementClaims & { withheld: boolean; observed?: true };

class Diff {
  readonly #options: DiffOptions;
  readonly #bundles = new ExportedBundles();
  readonly #counts = { loosened: 0, unknown: 0, tightened: 0, unchanged: 0, replayed: 0, erased: 0 };
  /** For each direction, so that tightened calls never crowd out a loosened one. */
  readonly #groups: Record<Direction, Groups<Change>> = {
    loosened: new Groups(),
    unknown: new Groups(),
    tightened: new Groups(),
  };
  readonly #forecast = new Forecast();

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
    const groups = DIRECTIONS.flatMap((direction) => this.#groups[direction].largestFirst());
    return { ...this.#counts, groups, observed: this.#forecast.report() };
  }

  async #entry(number: number, line: EntryLine): Promise<void> {
    const { replays, since } = this.#options;
    const claims = claimsOf(number, line.jws);
    const bundle = line.input === null ? undefined : this.#bundles.get(claims.bundle_digest);
    if (claims.kind !== "receipt" || (since && (claims.iat + 1) * 1000 <= since.getTime())) return;
    if (line.input !== null && !bundle) throw damaged(number, `the export lacks the bundle ${claims.bundle_digest}`);
    const isNeeded = line.details !== null && (claims.observed || claims.budgets_digest !== undefined);
    const details = isNeeded ? detailsOf(number, line.details as string) : undefined;
    const work = this.#receipt(claims, line.input, details, bundle as Bundle);
    await replays.add(
      work.catch((error: unknown) => Promise.reject(damaged(number, messageOf(error)))),
      line.input?.length ?? 0,
    );
  }

  async #receipt(
    claims: ReceiptClaims,
    text: string | null,
    kept: ObservedDetails | undefined,
    bundle: Bundle,
  ): Promise<void> {
    const { candidate, replays, profile } = this.#options;
    const { jti: id, verdict, withheld, input_digest } = claims;
    const [input, details] = [text === null ? undefined : inputIn(text), claims.observed && kept];
    if (!input && input_digest !== null) {
      this.#counts.erased++;
      return;
    }
    if (profile !== undefined && profile !== (input?.caller.profile ?? details?.observed.profile)) return;
    if (!input) {
      // No rule runs on arguments that do not parse.
      if (details) this.#forecast.add(unparsedCall(id, details), details);
      else this.#counts.unchanged++;
      return;
    }
    if (input.doubts.includes("frozen")) return this.#count(id, undefined);
    const stored = { verdict, withheld, input, text: text as string, bundle, budgets: kept?.budgets, details };
    const ruled = await predict(replays, candidate, stored);
    this.#counts.replayed++;
    if (!details || "unknown" in ruled) return this.#count(id, await changeOf(replays, stored, ruled));
    const [message] = ruled.errors;
    if (message === undefined) this.#forecast.add({ ...ruled, id, tool: input.call.name }, details);
    else this.#count(id, unknownChange(stored, { code: "advice_error", message }));
  }

  #count(id: string, change: Change | undefined): void {
    this.#counts[change?.direction ?? "unchanged"]++;
    if (!change) return;
    this.#groups[change.direction].add(
      [change.tool, change.from, change.to, kindOf(change.was), kindOf(change.now)],
      change,
      id,
    );
  }
}

function unparsedCall(id: string, { reasons, protocol, tool_call }: ObservedDetails): ForecastCall {
  const tool = protocolOf(protocol).readCall(tool_call)?.name ?? "";
  return { id, tool, verdict: "ASK", reasons, doubts: reasons as Doubt[], terms: [] };
}

function damaged(line: number, why: string): CountersignError {
  return new CountersignError("invalid_setting", `Cannot replay line ${line} of the export: ${why}.`);
}

function detailsOf(line: number, details: string): ObservedDetails {
  try {
    return readJson(details).value as ObservedDetails;
  } catch {
    throw damaged(line, "its details cannot be read");
  }
}

function claimsOf(line: number, jws: string): ReceiptClaims {
  try {
    return decodeJwt<ReceiptClaims>(jws);
  } catch {
    throw damaged(line, "its entry is not a JWS");
  }
}

export function diffExport(lines: AsyncIterable<Line>, options: DiffOptions): Promise<DiffReport> {
  return new Diff(options).run(lines);
}
