// Compiles `invariants.rego` to WASM, and asks it about a judged call.

import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Type } from "@sinclair/typebox";
import { BudgetUsage, Term } from "../../base/conditions.ts";
import { Closed } from "../../base/json/shape.ts";
import { ExactNumber, writeJson } from "../../base/json/value.ts";
import { Reason, VERDICTS, Verdict } from "../../base/verdict.ts";
import { invalidBundle } from "../../policy/archive.ts";
import { loadBundle } from "../../policy/bundle.ts";
import { type FactName, PolicyInput } from "../../policy/input.ts";
import { compileStage } from "../build.ts";
import { type Refusal, refuseAny } from "../refusal.ts";
import { parseModules } from "../rego/ast.ts";
import type { Module, Stage } from "../stage.ts";
import type { CaseResult } from "../test/judge.ts";
import { type TimedEvaluator, timedEvaluator } from "../timed.ts";

const InvariantInput = Closed({
  ...PolicyInput.properties,
  verdict: Verdict,
  reasons: Type.Array(Reason),
  approval: Type.Array(Term),
  budgets: Type.Array(
    Closed({ ...BudgetUsage.properties, amount: Type.Number(), limit: Type.Number(), used: Type.Number() }),
  ),
});

/** Hands violations over as `block` reasons, so that they run with the built-ins and the reader of any rule. */
const ENTRY: Module = {
  name: "entry.rego",
  path: "entry.rego",
  text: 'package countersign\n\ndecision := {"block": data.invariants.violation, "ask": [], "act": [], "approval": []}\n',
  shipped: true,
};

const MISTAKES: [RegExp, string][] = [
  [/^package\s+(?!invariants\s*$)/, "invariants belong in `package invariants`"],
  [/\bdata\.countersign\b/, "an invariant cannot use the rules that it checks; read input.verdict and input.reasons"],
  [new RegExp(`\\bverdict\\s*[!=]=\\s*"(?!(${VERDICTS.join("|")})")`), `a verdict is one of ${VERDICTS.join(", ")}`],
];

const isInvariants = ({ name }: Module): boolean => name.endsWith("/invariants.rego");

/** The library, and the base less its verdict sets. */
const isSupport = ({ shipped, text }: Module): boolean => shipped && !/^package countersign$/m.test(text);

/** Each of these would make an invariant hold whatever the rules do. */
function mistakesIn({ path, text }: Module): Refusal[] {
  const lines = text.split("\n").map((line) => line.replace(/^\s*#.*|\s#[^"]*$/, "").replace("binding.verdict", ""));
  const refusals = MISTAKES.flatMap(([pattern, message]) =>
    lines.flatMap((line, index) => (pattern.test(line) ? { file: path, line: index + 1, message } : [])),
  );
  if (lines.some((line) => /^\s*violation\s+contains\b/.test(line))) return refusals;
  return [...refusals, { file: path, message: 'has no invariant; write violation contains "..." if { ... }' }];
}

const withNumbers = (usage: BudgetUsage): object => ({
  ...usage,
  amount: new ExactNumber(usage.amount),
  limit: new ExactNumber(usage.limit),
  used: new ExactNumber(usage.used),
});

export class Invariants {
  readonly facts: ReadonlySet<FactName>;
  readonly #evaluate: TimedEvaluator;

  private constructor(archive: Uint8Array) {
    const { facts, program } = loadBundle(archive);
    this.facts = facts;
    this.#evaluate = timedEvaluator(program, "invariants");
  }

  /** Takes the rules out of the stage. Invariants see the library and the data. */
  static async compile(stage: Stage, dir: string): Promise<Invariants> {
    const own = stage.modules.filter(isInvariants);
    if (own.length === 0) throw invalidBundle(`${dir} has no invariants.rego, so there is nothing to check.`);
    refuseAny(own.flatMap(mistakesIn));
    const kept = stage.modules.filter((module) => isInvariants(module) || isSupport(module));
    for (const module of stage.modules) if (!kept.includes(module)) await rm(join(stage.root, module.name));
    await writeFile(join(stage.root, ENTRY.name), ENTRY.text);
    await writeFile(join(stage.root, ".input.json"), JSON.stringify(InvariantInput));
    const { ok, stdout, stderr } = await stage.opa([
      "check",
      "--schema",
      ".input.json",
      ...kept.map(({ name }) => name),
    ]);
    if (!ok)
      throw invalidBundle(
        stage
          .restorePaths(stdout + stderr)
          .trim()
          .replaceAll("\t", "  "),
      );
    return new Invariants(await compileStage(stage, await parseModules({ ...stage, modules: [...kept, ENTRY] })));
  }

  /** An invariant that fails to run counts as violated. */
  async violations({ input, verdict, reasons, terms, budgets = [] }: CaseResult): Promise<string[]> {
    if (input === null) return [];
    const judged = writeJson({ verdict, reasons, approval: terms, budgets: budgets.map(withNumbers) });
    const { block, errors } = await this.#evaluate(`${input.slice(0, -1)},${judged.slice(1)}`);
    return [...block.map(({ message }) => message), ...errors.map((error) => `an invariant failed to run: ${error}`)];
  }
}
