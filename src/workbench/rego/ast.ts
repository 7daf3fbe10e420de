// The parts of `opa parse`'s output that the build's checks read.

import { isObject } from "../../base/json/value.ts";
import type { Module, Stage } from "../stage.ts";

interface Located {
  location?: { row: number; col: number };
}

export interface Term extends Located {
  type: string;
  value: unknown;
}

export interface Expression extends Located {
  negated?: boolean;
  /** An operator and its operands, one term, or a `some` or `every`. */
  terms: Term[] | Term | object;
}

export interface Rule extends Located {
  default?: boolean;
  head: { ref: Term[]; args?: Term[]; key?: Term; value?: Term; assign?: boolean };
  body: Expression[];
  else?: Rule;
}

export interface Parsed extends Module {
  package: { path: Term[] };
  imports?: { path: Term; alias?: string }[];
  rules?: Rule[];
}

const PARALLEL = 4;

export function isTerm(node: unknown): node is Term {
  return isObject(node) && typeof node.type === "string" && "value" in node;
}

export const stepsOf = (term: Term): Term[] => (term.type === "ref" ? (term.value as Term[]) : [term]);

export const dotted = (terms: Term[]): string => terms.map(({ value }) => String(value)).join(".");

/** Calls are written one way as a term and another as a whole expression. */
export function callOf(node: unknown): { operator: Term; name: string; operands: Term[] } | undefined {
  const terms = isTerm(node) ? node.type === "call" && node.value : isObject(node) && node.terms;
  if (!Array.isArray(terms)) return undefined;
  const [operator, ...operands] = terms as [Term, ...Term[]];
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

/** Leaves out a module that does not parse, which `opa check` reports. */
export async function parseModules(stage: Stage): Promise<Parsed[]> {
  const parse = async (module: Module): Promise<Parsed[]> => {
    const { ok, stdout } = await stage.opa([
      "parse",
      "-f",
      "json",
      "--json-include",
      "locations,-comments",
      module.name,
    ]);
    return ok ? [{ ...JSON.parse(stdout), ...module }] : [];
  };
  const parsed: Parsed[] = [];
  for (let start = 0; start < stage.modules.length; start += PARALLEL) {
    parsed.push(...(await Promise.all(stage.modules.slice(start, start + PARALLEL).map(parse))).flat());
  }
  return parsed;
}
