// Searches calls generated from a folder's tool schemas for one that violates its invariants.

import fc, { type Arbitrary } from "fast-check";
import { CountersignError } from "../../base/errors.ts";
import { isObject, writeJson } from "../../base/json/value.ts";
import type { Reason, Verdict } from "../../base/verdict.ts";
import { loadBundle } from "../../policy/bundle.ts";
import { buildBundle } from "../build.ts";
import { withStage } from "../stage.ts";
import { type CaseContext, type CaseInput, readCases, type TestCase } from "../test/cases.ts";
import { type CaseResult, LocalJudge } from "../test/judge.ts";
import { toolsFor } from "../tools.ts";
import { argumentsSchema, caseInputOf, type GeneratedCall, type RandomCall, randomCalls, spliced } from "./generate.ts";
import { folderHints } from "./hints.ts";
import { Invariants } from "./invariants.ts";
import { shrink } from "./shrink.ts";

const MAX_COUNTEREXAMPLES = 3;
const MAX_OUTCOMES = 64;
/** Calls that are judged together. Each can build only on the outcomes of earlier batches. */
const BATCH = 25;

export interface Counterexample {
  invariant: string;
  trial: CaseInput;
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

interface Deps {
  /** Checks arguments against the tools' schemas. */
  judge: LocalJudge;
  /** Checks no schemas, like a gateway whose caller sent none. Undefined under `--trust-schemas`. */
  unguarded: LocalJudge | undefined;
  invariants: Invariants;
  /** The numbers written in the policy, toward which a counterexample is shrunk. */
  edges: number[];
  /** The answers of the tool's lookups where a call's surroundings give none. */
  lookups?: CaseContext["lookups"];
}

interface JudgedCall {
  call: GeneratedCall;
  tried: CaseResult;
  violations: string[];
  schema_fault: string | null;
}

const faultCount = (described: string | null): number => described?.split(/; (?=\/)/).length ?? 0;

class Search {
  readonly #deps: Deps;
  readonly #report: ToolReport;
  /** The latest call to reach each outcome. Changing one argument of these finds what lies behind several conditions. */
  readonly #outcomes = new Map<string, GeneratedCall>();

  constructor(tool: string, deps: Deps) {
    this.#deps = deps;
    this.#report = { tool, verdicts: { ACT: 0, ASK: 0, BLOCK: 0 }, counterexamples: [] };
  }

  async run(
    examples: GeneratedCall[],
    draws: Arbitrary<RandomCall>,
    { seed, runs }: { seed: number; runs: number },
  ): Promise<ToolReport> {
    await this.#visit(examples);
    const batch: GeneratedCall[] = [];
    const draw = fc.asyncProperty(draws, async ({ choices: [whether, which, how], ...drawn }) => {
      const earlier = [...this.#outcomes.values()];
      const base = whether % 2 === 0 ? undefined : earlier[which % earlier.length];
      if (batch.push(base ? spliced(base, drawn.args, how) : drawn) === BATCH) await this.#visit(batch.splice(0));
    });
    await fc.assert(draw, { seed, numRuns: runs, unbiased: true, endOnFailure: true });
    await this.#visit(batch);
    return this.#report;
  }

  #trialOf(call: GeneratedCall): CaseInput {
    const trial = caseInputOf(this.#report.tool, call);
    const { lookups } = this.#deps;
    return lookups ? { ...trial, lookups: { ...lookups, ...trial.lookups } } : trial;
  }

  async #judge(call: GeneratedCall): Promise<JudgedCall> {
    const { judge, unguarded, invariants } = this.#deps;
    const trial = this.#trialOf(call);
    const guarded = await judge.judge(trial);
    const schema_fault = guarded.doubts.find(({ code }) => code === "arguments_invalid")?.message ?? null;
    const tried = schema_fault === null ? guarded : ((await unguarded?.judge(trial)) ?? guarded);
    // A call that breaks its schema matters only if the rules would let it go.
    const violations = schema_fault === null || tried.verdict === "ACT" ? await invariants.violations(tried) : [];
    return { call, tried, violations, schema_fault };
  }

  /** One that has no counterexample yet, or only one that breaks the schema in more places. */
  #newViolation({ violations, schema_fault }: JudgedCall): string | undefined {
    return violations.find((violation) => {
      const known = this.#report.counterexamples.find(({ invariant }) => invariant === violation);
      return known === undefined || faultCount(known.schema_fault) > faultCount(schema_fault);
    });
  }

  async #visit(calls: GeneratedCall[]): Promise<void> {
    for (const judged of await Promise.all(calls.map((call) => this.#judge(call)))) await this.#record(judged);
  }

  async #record(judged: JudgedCall): Promise<void> {
    const { verdicts, counterexamples } = this.#report;
    const { call, tried, schema_fault } = judged;
    if (schema_fault === null) {
      verdicts[tried.verdict]++;
      const outcome = tried.reasons.map(({ code, message }) => (code.startsWith("rule_") ? message : code)).join();
      if (this.#outcomes.size < MAX_OUTCOMES || this.#outcomes.has(outcome)) this.#outcomes.set(outcome, call);
    }
    if (this.#newViolation(judged) === undefined) return;
    const alike = counterexamples.filter((known) => (known.schema_fault === null) === (schema_fault === null));
    if (alike.length >= MAX_COUNTEREXAMPLES) return;
    const found = await this.#smallest(call, schema_fault);
    // It replaces a counterexample to the same invariant that broke the schema in more places.
    const others = counterexamples.filter(({ invariant }) => invariant !== found.invariant);
    this.#report.counterexamples = [...others, found];
  }

  async #smallest(start: GeneratedCall, fault: string | null): Promise<Counterexample> {
    const fails = async (call: GeneratedCall): Promise<boolean> => {
      const judged = await this.#judge(call);
      return this.#newViolation(judged) !== undefined && faultCount(judged.schema_fault) <= faultCount(fault);
    };
    let best = start;
    for (const plainer of [{ surroundings: {} }, { speaker: "nobody" as const }]) {
      if (await fails({ ...best, ...plainer })) best = { ...best, ...plainer };
    }
    best = { ...best, args: await shrink(best.args, (args) => fails({ ...best, args }), this.#deps.edges) };
    const judged = await this.#judge(best);
    const { verdict, reasons } = judged.tried;
    return {
      invariant: this.#newViolation(judged) as string,
      trial: this.#trialOf(best),
      verdict,
      reasons,
      schema_fault: judged.schema_fault,
    };
  }
}

export interface CheckOptions {
  seed: number;
  /** For each tool. */
  runs: number;
  /** A file of tool definitions, in place of the folder's own. */
  tools?: string | undefined;
  trustSchemas?: boolean | undefined;
}

function contextOf({
  name,
  call,
  expect,
  reasons,
  approval,
  charges,
  file,
  place,
  ...surroundings
}: TestCase): CaseContext {
  return surroundings;
}

export async function* checkInvariants(dir: string, options: CheckOptions): AsyncGenerator<ToolReport> {
  const tools = toolsFor(dir, options.tools);
  if (tools.length === 0) {
    throw new CountersignError(
      "invalid_setting",
      `${dir} has no tools.json to make calls from. Add one, or give --tools.`,
    );
  }
  const cases = readCases(dir);
  const bundle = loadBundle(await buildBundle(dir, { tools: options.tools }));
  const invariants = await withStage(dir, { include: ["invariants"] }, (stage) => Invariants.compile(stage, dir));
  const hintsFor = folderHints(dir, cases);
  const facts = new Set([...bundle.facts, ...invariants.facts]);
  const judge = await LocalJudge.open(bundle, tools, facts);
  const unguarded = options.trustSchemas ? undefined : await LocalJudge.open(bundle, [], facts);
  const among = [...new Map(cases.map(contextOf).map((each) => [writeJson(each), each])).values()];
  const talk = facts.size > 0 || among.some(({ binding, bindings }) => binding?.effect ?? bindings);

  for (const { name, parameters } of tools) {
    const schema = argumentsSchema(parameters);
    const hints = hintsFor(schema);
    const examples = cases.flatMap((one): GeneratedCall[] => {
      const args = one.call.arguments ?? {};
      return one.call.name === name && isObject(args)
        ? [{ args, surroundings: contextOf(one), speaker: "nobody" }]
        : [];
    });
    const draws = randomCalls(schema, hints, among, { talk, stray: unguarded !== undefined });
    const stated = cases.flatMap((one) => (one.call.name === name ? Object.keys(one.lookups ?? {}) : []));
    const lookups = stated.length > 0 ? Object.fromEntries(stated.map((each) => [each, null])) : undefined;
    yield await new Search(name, { judge, unguarded, invariants, edges: hints.numbers, lookups }).run(
      examples,
      draws,
      options,
    );
  }
}
