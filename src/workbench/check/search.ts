// Searches one tool's calls for those that break an invariant.

import fc, { type Arbitrary } from "fast-check";
import type { Reason, Verdict } from "../../base/verdict.ts";
import type { Bench, Tried } from "../trial/bench.ts";
import type { Trial } from "../trial/cases.ts";
import { type Attempt, type Draw, spliced, trialOf } from "./attempts.ts";
import type { Invariants } from "./invariants.ts";
import { shrink } from "./shrink.ts";

const MAX_COUNTEREXAMPLES = 3;
const MAX_OUTCOMES = 64;

export interface Counterexample {
  invariant: string;
  trial: Trial;
  verdict: Verdict;
  reasons: Reason[];
  /** How the call breaks the tool's schema, which is then all that stops it. */
  schema_fault: string | null;
}

export interface ToolReport {
  tool: string;
  /** Of the calls that fit the schema. */
  verdicts: Record<Verdict, number>;
  counterexamples: Counterexample[];
}

export interface Searching {
  /** Knows the tools' schemas. */
  bench: Bench;
  /** Knows none, like a gateway whose caller sent none. Undefined when the schemas are trusted. */
  unguarded: Bench | undefined;
  invariants: Invariants;
  /** The numbers of the policy. */
  edges: number[];
}

interface Verdicts {
  tried: Tried;
  violations: string[];
  schema_fault: string | null;
}

const faultCount = (described: string | null): number => described?.split(/; (?=\/)/).length ?? 0;

export class Search {
  readonly #parts: Searching;
  readonly #report: ToolReport;
  /** The latest call to reach each outcome. Changing one argument of these finds what lies behind several conditions. */
  readonly #outcomes = new Map<string, Attempt>();

  constructor(tool: string, parts: Searching) {
    this.#parts = parts;
    this.#report = { tool, verdicts: { ACT: 0, ASK: 0, BLOCK: 0 }, counterexamples: [] };
  }

  async run(
    examples: Attempt[],
    draws: Arbitrary<Draw>,
    { seed, runs }: { seed: number; runs: number },
  ): Promise<ToolReport> {
    for (const example of examples) await this.#visit(example);
    const visit = fc.asyncProperty(draws, ({ dice: [whether, which, how], ...drawn }) => {
      const earlier = [...this.#outcomes.values()];
      const base = whether % 2 === 0 ? undefined : earlier[which % earlier.length];
      return this.#visit(base ? spliced(base, drawn.args, how) : drawn);
    });
    await fc.assert(visit, { seed, numRuns: runs, unbiased: true, endOnFailure: true });
    return this.#report;
  }

  async #judge(attempt: Attempt): Promise<Verdicts> {
    const { bench, unguarded, invariants } = this.#parts;
    const trial = trialOf(this.#report.tool, attempt);
    const guarded = await bench.judge(trial);
    const schema_fault = guarded.doubts.find(({ code }) => code === "arguments_invalid")?.message ?? null;
    const tried = schema_fault === null ? guarded : ((await unguarded?.judge(trial)) ?? guarded);
    // A call that breaks its schema matters only if the rules would let it go.
    const all = schema_fault === null || tried.verdict === "ACT" ? invariants.violations(tried) : [];
    const violations = all.filter((violation) => !this.#isKnown(violation, schema_fault));
    return { tried, violations, schema_fault };
  }

  #isKnown(violation: string, fault: string | null): boolean {
    const known = this.#report.counterexamples.find(({ invariant }) => invariant === violation);
    return known !== undefined && faultCount(known.schema_fault) <= faultCount(fault);
  }

  async #visit(attempt: Attempt): Promise<void> {
    const { verdicts, counterexamples } = this.#report;
    const { tried, violations, schema_fault } = await this.#judge(attempt);
    if (schema_fault === null) {
      verdicts[tried.verdict]++;
      const outcome = tried.reasons.map(({ code, message }) => (code.startsWith("rule_") ? message : code)).join();
      if (this.#outcomes.size < MAX_OUTCOMES || this.#outcomes.has(outcome)) this.#outcomes.set(outcome, attempt);
    }
    if (violations.length === 0) return;
    const alike = counterexamples.filter((known) => (known.schema_fault === null) === (schema_fault === null));
    if (alike.length >= MAX_COUNTEREXAMPLES) return;
    const found = await this.#smallest(attempt, schema_fault);
    // It takes the place of one that was further from the schema.
    const others = counterexamples.filter(({ invariant }) => invariant !== found.invariant);
    this.#report.counterexamples = [...others, found];
  }

  async #smallest(start: Attempt, fault: string | null): Promise<Counterexample> {
    const fails = async (attempt: Attempt): Promise<boolean> => {
      const { violations, schema_fault } = await this.#judge(attempt);
      return violations.length > 0 && faultCount(schema_fault) <= faultCount(fault);
    };
    let best = start;
    for (const plainer of [{ surroundings: {} }, { speaker: "nobody" as const }]) {
      if (await fails({ ...best, ...plainer })) best = { ...best, ...plainer };
    }
    best = { ...best, args: await shrink(best.args, (args) => fails({ ...best, args }), this.#parts.edges) };
    const { tried, violations, schema_fault } = await this.#judge(best);
    const { verdict, reasons } = tried;
    return {
      invariant: violations[0] as string,
      trial: trialOf(this.#report.tool, best),
      verdict,
      reasons,
      schema_fault,
    };
  }
}
