// Finds the `block`, `ask` and `budget` rules that no test fires. Coverage by line cannot tell a rule tried from one that fired.

import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Definition, parseModules, RuleIndex } from "../rego/ast.ts";
import { withStage } from "../stage.ts";
import { printedBy, runOpaTest, withClock } from "./opa.ts";

export interface UnfiredRule {
  file: string;
  /** The file, with a line. */
  place: string;
  /** Its first line. */
  head: string;
}

const SETS = ["block", "ask", "budget"];
const MARK = "_countersign_";

/**
 * Has the rule add to `_countersign_block[ID]` in place of `block`. The id is computed, since OPA indexes rules by their
 * conditions only if their heads have the same constant part. Apply from the file's end backwards.
 */
function marked(lines: string[], { rule, name }: Definition, id: number): string[] {
  const { row = 0, col = 1 } = rule.location ?? {};
  const line = [...(lines[row - 1] ?? "")];
  return lines.with(row - 1, line.toSpliced(col - 1, name.length, `${MARK}${name}[abs(${id})]`).join(""));
}

/** Passes the members on to the set, and prints the ids of the rules that gave them. */
const forwardTo = (set: string): string =>
  `${set} contains _member if { some _id, _members in ${MARK}${set}; some _member in _members; print("${MARK}", _id) }`;

/** In `head { a } { b }` OPA lists the second body as a rule too, though its text has no head. */
function hasHead({ rule, name, module }: Definition): boolean {
  const { row = 0, col = 1 } = rule.location ?? {};
  return [...(module.text.split("\n")[row - 1] ?? "")]
    .slice(col - 1)
    .join("")
    .startsWith(name);
}

const testOf = (input: string, at: number): string =>
  `test_${at} if { [given, now] := ${withClock(input)}; data.countersign.decision with input as given with time.now_ns as now }`;

/** `inputs` are those of the cases. */
export function findUnfired(dir: string, inputs: string[]): Promise<UnfiredRule[]> {
  return withStage(dir, { include: ["test"] }, async (stage) => {
    const modules = await parseModules({
      ...stage,
      modules: stage.modules.filter(({ shipped, name }) => !shipped && !name.endsWith("_test.rego")),
    });
    const rules = new RuleIndex(modules).own
      .filter(({ name, package: home }) => home === "data.countersign" && SETS.includes(name))
      .filter(hasHead);
    if (rules.length === 0) return [];

    for (const module of modules) {
      const lines = rules.reduceRight(
        (text, rule, id) => (rule.module === module ? marked(text, rule, id) : text),
        module.text.split("\n"),
      );
      await writeFile(join(stage.root, module.name), lines.join("\n"));
    }
    const forwards = [...new Set(rules.map(({ name }) => name))].map(forwardTo);
    await writeFile(join(stage.root, "forwards.rego"), ["package countersign", ...forwards].join("\n"));
    await writeFile(
      join(stage.root, "cases_test.rego"),
      ["package countersign_cases", ...inputs.map(testOf)].join("\n"),
    );
    const printed = new Set((await runOpaTest(stage)).flatMap(printedBy));
    return rules
      .filter((_, id) => !printed.has(`${MARK} ${id}`))
      .map(({ module: { path, text }, rule: { location: { row = 1 } = {} } }) => ({
        file: path,
        place: `${path}:${row}`,
        head: text.split("\n")[row - 1]?.trim() ?? "",
      }));
  });
}
