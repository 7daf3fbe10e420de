// What the names in one rule stand for: imports, other rules, parameters and local variables.

import { isObject } from "../../base/json/value.ts";
import type { Definition, Path, RuleIndex } from "./ast.ts";
import { callOf, descendants, isTerm, type RegoTerm, stepsOf, variablesIn } from "./ast.ts";

export interface DocumentPath {
  path: Path;
  /** Reached through `object.get`, so it has a value even when nothing is there. */
  optional: boolean;
}

/** A place in `input` or `data`, a string, or something that cannot be followed. */
export type Resolved = DocumentPath | string | undefined;

/** A term, and where its names have their meaning. */
export interface ScopedTerm {
  term: RegoTerm;
  scope: Scope;
}

const MAX_DEPTH = 16;
const ANY_KEY: RegoTerm = { type: "null", value: null };

const memberOf = (collection: RegoTerm): RegoTerm => ({ type: "ref", value: [collection, ANY_KEY] });
const extend = (place: Resolved, steps: Path): DocumentPath | undefined =>
  typeof place === "object" ? { ...place, path: [...place.path, ...steps] } : undefined;

export class Scope {
  readonly policy: RuleIndex;
  readonly definition: Definition;
  readonly #parameters = new Map<string, ScopedTerm | undefined>();
  /** Undefined for a variable that is bound more than once, or by a pattern. */
  readonly #locals = new Map<string, RegoTerm | undefined>();

  constructor(policy: RuleIndex, definition: Definition, operands: ScopedTerm[] = []) {
    this.policy = policy;
    this.definition = definition;
    for (const [index, parameter] of (definition.rule.head.args ?? []).entries()) {
      const operand = parameter.type === "var" ? operands[index] : undefined;
      for (const name of variablesIn(parameter)) this.#parameters.set(name, operand);
    }
    for (const node of descendants(definition.rule)) this.#declare(node);
  }

  isLocal(name: string): boolean {
    return this.#locals.has(name);
  }

  bound(terms: RegoTerm[]): ScopedTerm[] {
    return terms.map((term) => ({ term, scope: this }));
  }

  /** What gave a variable its value, or the place that an import or a rule's name stands for. */
  lookUp(name: string): ScopedTerm | DocumentPath | undefined {
    if (this.#parameters.has(name)) return this.#parameters.get(name);
    if (!this.#locals.has(name)) return this.#global(name);
    const term = this.#locals.get(name);
    return term && { term, scope: this };
  }

  /** The definitions of the rule or function that a term refers to. */
  definitionsOf(term: RegoTerm): Definition[] {
    const place = this.resolve(term);
    return (typeof place === "object" && this.policy.find(place.path)?.definitions) || [];
  }

  /** Resolves variables and imports. A path that names a rule is left so; `follow` looks inside it. */
  resolve(term: RegoTerm, depth = 0): Resolved {
    if (depth > MAX_DEPTH) return undefined;
    if (term.type === "string") return String(term.value);
    if (term.type === "var") return this.#variable(String(term.value), depth);
    const keys = (terms: RegoTerm[]): Path =>
      terms.map((each) => this.resolve(each, depth + 1)).map((key) => (typeof key === "string" ? key : null));
    if (term.type === "ref") {
      const [head = ANY_KEY, ...steps] = stepsOf(term);
      return extend(this.resolve(head, depth + 1), keys(steps));
    }
    const call = callOf(term);
    const [object, key] = call?.name === "object.get" ? call.operands : [];
    if (!object || !key) return undefined;
    const place = extend(
      this.resolve(object, depth + 1),
      keys(key.type === "array" ? (key.value as RegoTerm[]) : [key]),
    );
    return place && { ...place, optional: true };
  }

  /** Goes on through rules that only rename, such as `args := input.call.arguments`. */
  follow(place: DocumentPath, depth = 0): DocumentPath {
    const { definitions = [], rest = [] } = this.policy.find(place.path) ?? {};
    const [only] = definitions;
    if (!only || definitions.length > 1 || depth > MAX_DEPTH) return place;
    const { head, else: otherwise } = only.rule;
    if (!head.value || head.args || head.ref.length > 1 || otherwise) return place;
    const target = extend(new Scope(this.policy, only).resolve(head.value), rest);
    return target ? this.follow({ ...target, optional: target.optional || place.optional }, depth + 1) : place;
  }

  #variable(name: string, depth: number): Resolved {
    const found = this.lookUp(name);
    return found && "term" in found ? found.scope.resolve(found.term, depth + 1) : found;
  }

  #global(name: string): DocumentPath | undefined {
    if (name === "input" || name === "data") return { path: [name], optional: false };
    const { module } = this.definition;
    const words = (terms: RegoTerm[]): string[] => terms.map(({ value }) => String(value));
    for (const { alias, path } of module.imports ?? []) {
      const steps = words(stepsOf(path));
      if ((alias ?? steps.at(-1)) === name) return { path: steps, optional: false };
    }
    const path = [...words(module.package.path), name];
    return this.policy.find(path)?.rest.length === 0 ? { path, optional: false } : undefined;
  }

  #bind(pattern: unknown, value: RegoTerm | undefined): void {
    const whole = isTerm(pattern) && pattern.type === "var";
    for (const name of variablesIn(pattern)) this.#locals.set(name, whole && !this.isLocal(name) ? value : undefined);
  }

  #declare(node: unknown): void {
    if (!isObject(node)) return;
    if (isTerm(node.domain)) {
      this.#bind(node.key, undefined);
      this.#bind(node.value, memberOf(node.domain));
    }
    for (const symbol of Array.isArray(node.symbols) ? node.symbols : []) {
      const [collection, member, key] = callOf(symbol)?.operands.toReversed() ?? [];
      this.#bind(collection ? key : symbol, undefined);
      if (collection) this.#bind(member, memberOf(collection));
    }
    const { name, operands: [left, right] = [] } = callOf(node) ?? {};
    const isFree = (): boolean => left?.type === "var" && !this.#global(String(left.value));
    if (name === "assign" || (name === "eq" && isFree())) this.#bind(left, right);
  }
}
