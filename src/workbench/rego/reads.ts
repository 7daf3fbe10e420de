// Lists the places in `input` and `data` that a piece of Rego reads, also through the rules that it uses.

import type { Definition } from "./ast.ts";
import { callOf, childrenOf, isTerm, type RegoTerm, stepsOf } from "./ast.ts";
import { type DocumentPath, Scope } from "./scope.ts";

export interface Read extends DocumentPath {
  /** Where the read is in the policy's own files, or the call there that leads to it. */
  file: string;
  line: number | undefined;
}

export interface TraversalOptions {
  /** Which definitions of a rule or function to go into. Default: none. */
  enter?(definitions: Definition[]): Definition[];
  skip?(term: RegoTerm): boolean;
}

/** A place that is reached through a rule is listed twice: as written, and where it leads. */
export function readsOf(root: unknown, start: Scope, { enter = () => [], skip }: TraversalOptions = {}): Read[] {
  const reads: Read[] = [];
  const entered = new Map<Definition, Set<string>>();
  type Site = Pick<Read, "file" | "line">;

  const use = (place: DocumentPath, operands: RegoTerm[], scope: Scope, site: Site): void => {
    const target = scope.follow(place);
    reads.push({ ...place, ...site }, ...(target === place ? [] : [{ ...target, ...site }]));
    const definitions = enter(scope.policy.find(place.path)?.definitions ?? []);
    const first = reads.length;
    for (const definition of definitions) {
      const seen = entered.get(definition) ?? new Set();
      const meanings = operands.map((operand) => scope.resolve(operand));
      const key = JSON.stringify(meanings.map((each) => (typeof each === "object" ? each.path.slice(0, 16) : each)));
      if (seen.has(key)) continue;
      entered.set(definition, seen.add(key));
      const { head, body, else: otherwise } = definition.rule;
      visit([head.key, head.value, body, otherwise], new Scope(scope.policy, definition, scope.bound(operands)), site);
    }
    // A function that has another way to answer may be asked for a key that the data lacks.
    if (definitions.length > 1 || definitions[0]?.rule.else) {
      for (const read of reads.slice(first)) read.optional ||= read.path[0] === "data";
    }
  };

  const visit = (node: unknown, scope: Scope, outer: Site): void => {
    const term = isTerm(node) ? node : undefined;
    if (term && skip?.(term)) return;
    const { module } = scope.definition;
    const site = term?.location && !module.shipped ? { file: module.path, line: term.location.row } : outer;
    const place = term && scope.resolve(term);
    if (typeof place === "object") use(place, [], scope, site);

    const call = callOf(node);
    const callee = call && scope.resolve(call.operator);
    if (call && typeof callee === "object") {
      use(callee, call.operands, scope, site);
    }
    // The head of a reference is part of the place just listed.
    const steps = term?.type === "ref" && stepsOf(term).filter((step, index) => index > 0 || step.type !== "var");
    for (const child of call?.operands ?? (steps || childrenOf(node))) visit(child, scope, site);
  };

  const { module, rule } = start.definition;
  visit(root, start, { file: module.path, line: rule.location?.row });
  return reads;
}

/** All that a rule reads, and all that the functions it calls read of what it passes them. */
export function readsOfRule(scope: Scope): Read[] {
  const { head, body, else: otherwise } = scope.definition.rule;
  const parts = [head.ref.slice(1), head.key, head.value, body, otherwise];
  return readsOf(parts, scope, { enter: (definitions) => definitions.filter(({ rule }) => rule.head.args) });
}

export function showPath(path: DocumentPath["path"]): string {
  const show = (step: string | null): string =>
    step !== null && /^[A-Za-z_]\w*$/.test(step) ? `.${step}` : `[${step === null ? "_" : JSON.stringify(step)}]`;
  return path.map(show).join("").slice(1);
}
