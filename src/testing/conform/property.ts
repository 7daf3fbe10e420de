// A promise of the gateway, and the search for a small case that breaks it.

import fc, { type Arbitrary } from "fast-check";
import { CountersignError, messageOf } from "../../base/errors.ts";
import type { Verdict } from "../../base/verdict.ts";
import { type CaseStep, hasAdviceError, PropertyCase } from "./case.ts";
import type { Deployment } from "./deployment.ts";

export interface Property<Case = unknown> {
  name: string;
  /** The keys without which it cannot run. */
  needs?: "profiled" | "reference" | "other";
  /** It has been tested once some case has met each of these. A check says so with `trial.met`. */
  situations: string[];
  cases: Arbitrary<Case>;
  /** Throws when the promise is broken. */
  check(drawn: Case, trial: PropertyCase): Promise<void>;
}

export const property = <Case>(declared: Property<Case>): Property => declared as Property;

export interface PropertyResult {
  name: string;
  status: "held" | "failed" | "not_tested";
  cases: number;
  /** The cases that met one of its situations, and so could have broken it. */
  exercised: number;
  /** The situations that no case met. */
  unmet: string[];
  /** Of the calls that were judged, which shows how much of the rules the cases reached. */
  verdicts: Record<Verdict, number>;
  /** The smallest case found that breaks the property. */
  failure?: { message: string; steps: CaseStep[] };
}

export interface PropertySearch {
  runs: number;
  seed: number;
  /** The most smaller cases to try after a failure. */
  shrinks?: number;
  signal?: AbortSignal;
}

/** Cases in flight. It is fixed, since the cases that a seed gives depend on it. */
export const LANES = 8;
const MAX_SHRINKS = 300;
/** So many may be the calls of one case that met a slow moment. */
const FEW_CALLS = 8;

export async function search(
  { name, needs, situations, cases, check }: Property,
  deployment: Deployment,
  given: PropertySearch,
): Promise<PropertyResult> {
  const { runs, seed, signal, shrinks: mostShrinks = MAX_SHRINKS } = given;
  const finding: PropertyResult = {
    name,
    status: "not_tested",
    cases: 0,
    exercised: 0,
    unmet: situations,
    verdicts: { ACT: 0, ASK: 0, BLOCK: 0 },
  };
  if (needs && !deployment.clients[needs]) return finding;
  let failedLane: number | undefined;
  let shrinks = 0;
  let unjudged = { calls: 0, steps: [] as CaseStep[] };
  let halt: { reason: unknown } | undefined;

  const holds = async (lane: number, drawn: unknown): Promise<boolean> => {
    // Only the lane that failed first goes on, to shrink its case.
    const over = halt || (failedLane !== undefined && (lane !== failedLane || shrinks++ >= mostShrinks));
    if (over) throw new fc.PreconditionFailure(true);
    if (failedLane === undefined) finding.cases++;
    const trial = new PropertyCase(deployment, lane, signal);
    try {
      await check(drawn, trial);
      for (const { verdict } of trial.judged) finding.verdicts[verdict]++;
      if (failedLane === undefined && trial.situations.size > 0) finding.exercised++;
      finding.unmet = finding.unmet.filter((situation) => !trial.situations.has(situation));
      const excused = trial.judged.filter(hasAdviceError).length;
      if (excused > 0) unjudged = { calls: unjudged.calls + excused, steps: trial.steps };
      return true;
    } catch (error) {
      if (signal?.aborted || error instanceof CountersignError) halt ??= { reason: error };
      else failedLane ??= lane;
      if (failedLane === lane) finding.failure = { message: messageOf(error), steps: trial.steps };
      return failedLane !== lane;
    }
  };

  const seeds = fc.sample(fc.noBias(fc.integer()), { seed, numRuns: Math.min(LANES, runs) });
  await Promise.all(
    seeds.map((own, lane) => {
      const lanes = fc.asyncProperty(cases, (drawn) => holds(lane, drawn));
      return fc.check(lanes, { seed: own, numRuns: Math.ceil((runs - lane) / LANES) });
    }),
  );
  signal?.throwIfAborted();
  if (halt) throw halt.reason;
  const { ACT, ASK, BLOCK } = finding.verdicts;
  if (unjudged.calls > Math.max(FEW_CALLS, (ACT + ASK + BLOCK) / 2)) {
    const message = `${unjudged.calls} of ${ACT + ASK + BLOCK} calls had an advice_error, so too few were checked`;
    finding.failure ??= { message, steps: unjudged.steps };
  }
  if (finding.failure) finding.status = "failed";
  else if (finding.exercised > 0 && finding.unmet.length === 0) finding.status = "held";
  return finding;
}
