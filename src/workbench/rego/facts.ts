// Finds the facts that the entrypoint can read. A missed one would silence a rule, so whatever is unclear counts as read.

import { isObject } from "../../base/json/value.ts";
import { GUARD_PACKAGE } from "../../policy/bundle.ts";
import { FACT_NAMES, type FactName } from "../../policy/input.ts";
import { ENTRYPOINT } from "../../policy/wasm/instance.ts";
import { callOf, childrenOf, isTerm, type ParsedModule, type RegoTerm, RuleIndex, stepsOf } from "./ast.ts";

/** The steps up to the first that is not a constant string. */
function constantSteps(terms: RegoTerm[]): string[] {
  const end = terms.findIndex(({ type }) => type !== "string");
  return (end < 0 ? terms : terms.slice(0, end)).map(({ value }) => String(value));
}

const namesOf = (terms: RegoTerm[]): string[] => terms.map(({ value }) => String(value));

/** The start of each reference in a piece of Rego, as written. `object.get(a, "b", c)` counts as `a.b`. */
function* referencesIn(node: unknown): Generator<string[]> {
  const { name, operands: [object, key, ...rest] = [] } = callOf(node) ?? {};
  const [head, ...further] = object ? stepsOf(object) : [];
  if (name === "object.get" && head?.type === "var" && further.length === 0 && key) {
    yield [String(head.value), ...constantSteps(key.type === "array" ? (key.value as RegoTerm[]) : [key])];
    yield* referencesIn([key, rest]);
  } else if (isTerm(node) && stepsOf(node)[0]?.type === "var") {
    const steps = stepsOf(node).slice(1);
    yield [String(stepsOf(node)[0]?.value), ...constantSteps(steps)];
    yield* referencesIn(steps);
  } else {
    for (const child of childrenOf(node)) yield* referencesIn(child);
  }
  if (isObject(node) && Array.isArray(node.with)) yield* referencesIn(node.with.map(({ value }) => value));
}

/** Every path in `input` or `data` that a reference may mean. A local variable that hides a name is not noticed. */
function pathsOf([head = "", ...steps]: string[], module: ParsedModule): string[][] {
  const imported = (module.imports ?? []).flatMap(({ alias, path }) => {
    const names = namesOf(stepsOf(path));
    return (alias ?? names.at(-1)) === head ? [names] : [];
  });
  const own = head === "input" || head === "data" ? [head] : [...namesOf(module.package.path), head];
  return [own, ...imported].map((start) => [...start, ...steps]);
}

const overlap = (a: string[], b: string[]): boolean => a.every((step, at) => at >= b.length || step === b[at]);

export function factsRead(modules: ParsedModule[]): FactName[] {
  const isGuard = (module: ParsedModule): boolean =>
    module.shipped && namesOf(module.package.path).join("/") === `data/${GUARD_PACKAGE}`;
  const unreached = new Set(new RuleIndex(modules.filter((module) => !isGuard(module))).definitions);
  const paths = [["data", ...ENTRYPOINT.split("/")]];
  // The list grows as it is read.
  for (const path of paths) {
    for (const definition of unreached) {
      const { module, rule, name } = definition;
      if (!overlap(path, [...namesOf(module.package.path), name])) continue;
      unreached.delete(definition);
      for (const reference of referencesIn(rule)) paths.push(...pathsOf(reference, module));
    }
  }
  return FACT_NAMES.filter((fact) => paths.some((path) => overlap(path, ["input", fact])));
}
