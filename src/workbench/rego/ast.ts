// The parts of `opa parse`'s output that the build reads, and an index of the rules by their paths in `data`.

import { isObject } from "../../base/json/value.ts";
import type { Module, Stage } from "../stage.ts";

interface Located {
  location?: { row: number; col: number };
}

export interface RegoTerm extends Located {
  type: string;
  value: unknown;
}

export interface Expression extends Located {
  negated?: boolean;
  /** An operator and its operands, one term, or a `some` or `every`. */
  terms: RegoTerm[] | RegoTerm | object;
}

export interface Rule extends Located {
  default?: boolean;
  head: { ref: RegoTerm[]; args?: RegoTerm[]; key?: RegoTerm; value?: RegoTerm; assign?: boolean };
  body: Expression[];
  else?: Rule;
}

export interface ParsedModule extends Module {
  package: { path: RegoTerm[] };
  imports?: { path: RegoTerm; alias?: string }[];
  rules?: Rule[];
}

const PARALLEL = 4;

export function isTerm(node: unknown): node is RegoTerm {
  return isObject(node) && typeof node.type === "string" && "value" in node;
}

export const stepsOf = (term: RegoTerm): RegoTerm[] => (term.type === "ref" ? (term.value as RegoTerm[]) : [term]);

export const dotted = (terms: RegoTerm[]): string => terms.map(({ value }) => String(value)).join(".");

/** Calls are written one way as a term and another as a whole expression. */
export function callOf(node: unknown): { operator: RegoTerm; name: string; operands: RegoTerm[] } | undefined {
  const terms = isTerm(node) ? node.type === "call" && node.value : isObject(node) && node.terms;
  if (!Array.isArray(terms)) return undefined;
  const [operator, ...operands] = terms as [RegoTerm, ...RegoTerm[]];
  return { operator, name: dotted(stepsOf(operator)), operands };
}

export function childrenOf(node: unknown): unknown[] {
  if (Array.isArray(node)) return node;
  if (!isObject(node)) return [];
  return Object.entries(node).flatMap(([key, child]) => (key === "location" || key === "with" ? [] : [child]));
}

export function* descendants(node: unknown): Generator<unknown> {
  yield node;
  for (const child of childrenOf(node)) yield* descendants(child);
}

export function variablesIn(node: unknown): string[] {
  return [...descendants(node)].flatMap((each) => (isTerm(each) && each.type === "var" ? String(each.value) : []));
}

export function isUnconditional({ body }: Rule): boolean {
  return body.every(({ terms }) => isTerm(terms) && terms.value === true);
}

/** What `opa parse` printed for the base and the library, by their text. They are most of a build's processes. */
const shippedTrees = new Map<string, string>();

async function treeOf(stage: Stage, { name, text, shipped }: Module): Promise<string | undefined> {
  const known = shipped && shippedTrees.get(text);
  if (known) return known;
  const { ok, stdout } = await stage.opa(["parse", "-f", "json", "--json-include", "locations,-comments", name]);
  if (ok && shipped) shippedTrees.set(text, stdout);
  return ok ? stdout : undefined;
}

/** Leaves out a module that does not parse, which `opa check` reports. */
export async function parseModules(stage: Stage): Promise<ParsedModule[]> {
  const parse = async (module: Module): Promise<ParsedModule[]> => {
    const tree = await treeOf(stage, module);
    return tree ? [{ ...JSON.parse(tree), ...module }] : [];
  };
  const parsed: ParsedModule[] = [];
  for (let start = 0; start < stage.modules.length; start += PARALLEL) {
    parsed.push(...(await Promise.all(stage.modules.slice(start, start + PARALLEL).map(parse))).flat());
  }
  return parsed;
}

/** Null stands for a key that is not known until a call is judged. */
export type Path = (string | null)[];

export interface Definition {
  module: ParsedModule;
  rule: Rule;
  /** Such as `data.countersign`. */
  package: string;
  /** The first step of its head. */
  name: string;
}

export class RuleIndex {
  readonly definitions: Definition[];
  readonly #byPath = new Map<string, Definition[]>();

  constructor(modules: ParsedModule[]) {
    this.definitions = modules.flatMap((module) =>
      (module.rules ?? []).map((rule) => ({
        module,
        rule,
        package: dotted(module.package.path),
        name: dotted(rule.head.ref.slice(0, 1)),
      })),
    );
    for (const definition of this.definitions) {
      const path = `${definition.package}.${definition.name}`;
      this.#byPath.set(path, [...(this.#byPath.get(path) ?? []), definition]);
    }
  }

  /** The definitions that a path leads into, and the steps left over. */
  find(path: Path): { definitions: Definition[]; rest: Path } | undefined {
    for (let length = path.length; length > 2; length--) {
      const definitions = this.#byPath.get(path.slice(0, length).join("."));
      if (definitions) return { definitions, rest: path.slice(length) };
    }
    return undefined;
  }

  /** The definitions in the policy's folder, without the base and the library. */
  get own(): Definition[] {
    return this.definitions.filter(({ module }) => !module.shipped);
  }
}
