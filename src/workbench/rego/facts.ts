// Finds the facts that the entrypoint can read. A missed one would silence a rule, so whatever is unclear counts as read.

import { isObject, type JsonObject } from "../../base/json/value.ts";
import { GUARD_PACKAGE } from "../../policy/bundle.ts";
import { FACT_NAMES, type FactName } from "../../policy/input.ts";
import { ENTRYPOINT } from "../../policy/wasm/instance.ts";
import {
  callOf,
  childrenOf,
  descendants,
  type Expression,
  isTerm,
  type ParsedModule,
  type RegoTerm,
  RuleIndex,
  stepsOf,
} from "./ast.ts";

/** The steps up to the first that is not a constant string. */
function constantSteps(terms: RegoTerm[]): string[] {
  const end = terms.findIndex(({ type }) => type !== "string");
  return (end < 0 ? terms : terms.slice(0, end)).map(({ value }) => String(value));
}

const namesOf = (terms: RegoTerm[]): string[] => terms.map(({ value }) => String(value));

/** Stands in a path for any entry of the history. */
const ENTRY = "[]";
const ANY_ENTRY = ["input", "history", ENTRY];

const startsAtHistory = (steps: RegoTerm[]): boolean =>
  steps[0]?.type === "var" && steps[0].value === "input" && constantSteps(steps.slice(1))[0] === "history";

const isHistory = (term: unknown): boolean =>
  isTerm(term) && stepsOf(term).length === 2 && startsAtHistory(stepsOf(term));

/** For `some call in input.history`, and its `every`: the variable, and what else there is to read in the node. */
function loopOverHistory(node: unknown): { variable: string; rest: unknown } | undefined {
  if (!isObject(node)) return undefined;
  const { operands = [] } = (Array.isArray(node.symbols) && node.symbols.length === 1 && callOf(node.symbols[0])) || {};
  const [domain, value, key] = node.domain ? [node.domain, node.value, node.key] : operands.toReversed();
  if (!isHistory(domain) || !isTerm(value) || value.type !== "var") return undefined;
  return { variable: String(value.value), rest: [key, node.body] };
}

/** `[call | some call in input.history; ...]`. */
function collectsEntries({ type, value }: RegoTerm): boolean {
  if (type !== "arraycomprehension") return false;
  const { term, body } = value as { term: RegoTerm; body: Expression[] };
  return term.type === "var" && body.some(({ terms }) => loopOverHistory(terms)?.variable === term.value);
}

/**
 * The start of each reference in a piece of Rego, as written. `object.get(a, "b", c)` counts as `a.b`. A reference
 * through one of `entries`, which are variables, is also one into an entry of the history.
 */
function* referencesIn(node: unknown, entries: ReadonlySet<string>): Generator<string[]> {
  const { name, operands: [object, key, ...rest] = [] } = callOf(node) ?? {};
  const [head, ...further] = object ? stepsOf(object) : [];
  const from = ({ value }: RegoTerm, steps: RegoTerm[]): string[][] =>
    [[String(value)], ...(entries.has(String(value)) ? [ANY_ENTRY] : [])].map((start) => [
      ...start,
      ...constantSteps(steps),
    ]);
  const loop = loopOverHistory(node);
  if (loop || (name === "count" && isHistory(object))) {
    yield [...ANY_ENTRY, "name"];
    yield* referencesIn([loop?.rest, key], entries);
  } else if (name === "count" && object && collectsEntries(object)) {
    // Entries that are only counted are not read.
    yield* referencesIn([(object.value as JsonObject).body, key], entries);
  } else if (name === "object.get" && head?.type === "var" && further.length === 0 && key) {
    yield* from(head, key.type === "array" ? (key.value as RegoTerm[]) : [key]);
    yield* referencesIn([key, rest], entries);
  } else if (isTerm(node) && stepsOf(node)[0]?.type === "var") {
    const [variable, ...steps] = stepsOf(node) as [RegoTerm, ...RegoTerm[]];
    if (startsAtHistory(stepsOf(node))) yield [...ANY_ENTRY, ...constantSteps(steps.slice(2))];
    else yield* from(variable, steps);
    yield* referencesIn(steps, entries);
  } else {
    for (const child of childrenOf(node)) yield* referencesIn(child, entries);
  }
  if (isObject(node) && Array.isArray(node.with))
    yield* referencesIn(
      node.with.map(({ value }) => value),
      entries,
    );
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
      const entries = new Set([...descendants(rule)].flatMap((node) => loopOverHistory(node)?.variable ?? []));
      for (const reference of referencesIn(rule, entries)) paths.push(...pathsOf(reference, module));
    }
  }
  const pathOf = (fact: FactName): string[] => ["input", ...fact.replace(".", `.${ENTRY}.`).split(".")];
  return FACT_NAMES.filter((fact) => paths.some((path) => overlap(path, pathOf(fact))));
}
