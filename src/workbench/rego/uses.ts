// Lists each term and expression of the team's rules, with the conditions under which it is evaluated.

import { isObject } from "../../base/json/value.ts";
import type { Definition, RuleIndex } from "./ast.ts";
import { callOf, childrenOf, type Expression, isTerm, type RegoTerm, stepsOf } from "./ast.ts";
import { Scope } from "./scope.ts";
import { branchesOf } from "./values.ts";

export interface RuleBody {
  expressions: Expression[];
  scope: Scope;
}

export interface Use {
  node: RegoTerm | Expression;
  scope: Scope;
  /** The rule bodies that enclose it, outermost first, starting with the rule that called its helper. */
  bodies: RuleBody[];
  /** In a helper that has other definitions or is negated, so it may be meant for other calls than this rule's. */
  shared: boolean;
  file: string;
  line: number | undefined;
}

type Around = Pick<Use, "scope" | "bodies" | "shared"> & { depth: number };

const MAX_DEPTH = 4;

function* usesIn(node: unknown, around: Around, negated: boolean): Generator<Use> {
  const { scope } = around;
  if (isObject(node) && Array.isArray(node.body)) {
    around = { ...around, bodies: [...around.bodies, { expressions: node.body, scope }] };
  }
  const call = callOf(node);
  const isExpression = isObject(node) && "terms" in node;
  if (isTerm(node) || isExpression) {
    const own = node as RegoTerm | Expression;
    yield { ...around, node: own, file: scope.definition.module.path, line: own.location?.row };
  }
  negated ||= isExpression && node.negated === true;

  const helper = call?.operator ?? (isExpression && isTerm(node.terms) ? node.terms : undefined);
  const definitions = helper && around.depth < MAX_DEPTH ? scope.definitionsOf(helper) : [];
  const written = definitions.filter(({ module, rule }) => !module.shipped && !rule.default);
  const shared = around.shared || negated || written.length > 1 || written.some(({ rule }) => rule.else);
  for (const definition of call || !shared ? written : []) {
    const inner = new Scope(scope.policy, definition, scope.bound(call?.operands ?? []));
    yield* usesOfRule(definition, { ...around, scope: inner, shared, depth: around.depth + 1 });
  }
  // The head of a reference is no use of its own.
  const steps =
    isTerm(node) && node.type === "ref" && stepsOf(node).filter((step, at) => at > 0 || step.type !== "var");
  for (const child of call?.operands ?? (steps || childrenOf(node))) yield* usesIn(child, around, negated);
}

function* usesOfRule({ rule }: Definition, around: Around): Generator<Use> {
  for (const { head, body } of branchesOf(rule)) yield* usesIn({ body, head: [head.key, head.value] }, around, false);
}

/** A helper is listed on its own, and again for each rule that passes it operands or rests on it. */
export function usesOf(policy: RuleIndex): Use[] {
  return policy.own.flatMap((definition) => [
    ...usesOfRule(definition, { scope: new Scope(policy, definition), bodies: [], shared: false, depth: 0 }),
  ]);
}

/** The name of a built-in, or such as `lib.exceeds` for a function of the library, however it was imported. */
export function calleeOf({ node, scope }: Use): { name: string; operands: RegoTerm[] } | undefined {
  const call = callOf(node);
  const [definition] = call ? scope.definitionsOf(call.operator) : [];
  if (!call || !definition) return call;
  return definition.package === "data.lib" ? { ...call, name: `lib.${definition.name}` } : undefined;
}
