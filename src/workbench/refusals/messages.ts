// A message that reads a missing argument is undefined, and takes its `block`, `ask`, `approval` or `budget` with it.

import type { Refusal } from "../refusal.ts";
import type { Definition, Path, RuleIndex } from "../rego/ast.ts";
import { callOf, type Expression, isTerm, isUnconditional, type RegoTerm, stepsOf, variablesIn } from "../rego/ast.ts";
import { type Read, readsOf, showPath } from "../rego/reads.ts";
import { Scope } from "../rego/scope.ts";

/** The objects whose keys a model, a caller or a service chooses. */
const OPEN = [
  ["input", "call", "arguments"],
  ["input", "request", "metadata"],
  ["input", "binding", "context"],
  ["input", "binding", "fixed_arguments"],
  ["input", "lookups"],
];
const OPEN_DEPTH = 3;
/** Each set that restrains a call, and what its members are called. */
const OBJECTIONS = new Map([
  ["block", "message"],
  ["ask", "message"],
  ["approval", "term"],
  ["budget", "charge"],
]);

const startsWith = (path: Path, prefix: Path): boolean =>
  prefix.length <= path.length && prefix.every((step, index) => step === path[index]);

/** These have a value even when something inside them has none. */
const isAlwaysDefined = ({ type }: RegoTerm): boolean => type === "templatestring" || type.endsWith("comprehension");

const onlyFormula = (definitions: Definition[]): Definition[] =>
  definitions.length === 1 ? definitions.filter(({ rule }) => rule.head.value && isUnconditional(rule)) : [];

/** A lookup, or a call of a function that answers only sometimes, is a condition even where it gives the message. */
function isTest(term: RegoTerm, scope: Scope): boolean {
  if (term.type === "ref") return stepsOf(term).some((step, index) => index > 0 && /^(var|ref|call)$/.test(step.type));
  const call = callOf(term);
  const callee = call && scope.resolve(call.operator);
  const definitions = (typeof callee === "object" && scope.policy.find(callee.path)?.definitions) || [];
  return definitions.length > 0 && !definitions.some(({ rule }) => rule.default || rule.else || isUnconditional(rule));
}

/** Separates a rule's body into the assignments that only its message uses, and its conditions. */
function split(reason: RegoTerm, scope: Scope): { message: unknown[]; conditions: Expression[] } {
  const message: unknown[] = isTest(reason, scope) ? [] : [reason];
  let conditions = scope.definition.rule.body;
  for (const expression of conditions.toReversed()) {
    const { name, operands: [left, right] = [] } = callOf(expression) ?? {};
    if ((name !== "assign" && name !== "eq") || left?.type !== "var" || !right || isTest(right, scope)) continue;
    const others = conditions.filter((other) => other !== expression);
    const variable = String(left.value);
    if (!scope.isLocal(variable) || !variablesIn(message).includes(variable)) continue;
    if (variablesIn(others).includes(variable)) continue;
    message.push(right);
    conditions = others;
  }
  return { message, conditions };
}

/** Under `not`, a missing argument satisfies the condition, unless it is the operand of a call. */
function guardedBy(condition: Expression, scope: Scope): Read[] {
  if (!condition.negated) return readsOf(condition, scope, { enter: (definitions) => definitions });
  const { name, operands = [] } = callOf(condition) ?? {};
  const isComparison = name === "equal" || name === "eq";
  return readsOf(isComparison ? operands.filter((operand) => operand.type === "call") : operands, scope);
}

function refusalsOf(definition: Definition, policy: RuleIndex): Refusal[] {
  const { key } = definition.rule.head;
  if (!isTerm(key)) return [];
  const scope = new Scope(policy, definition);
  const { message, conditions } = split(key, scope);
  const guarded = conditions.flatMap((condition) => guardedBy(condition, scope)).filter(({ optional }) => !optional);
  return readsOf(message, scope, { enter: onlyFormula, skip: isAlwaysDefined })
    .filter(
      ({ path, optional }) => !optional && path.length > OPEN_DEPTH && OPEN.some((open) => startsWith(path, open)),
    )
    .filter(({ path }) => !guarded.some((read) => startsWith(read.path, path)))
    .map(({ path }) => {
      const safe = `object.get(${showPath(path.slice(0, -1))}, ${JSON.stringify(path.at(-1))}, null)`;
      const fix = path.length === OPEN_DEPTH + 1 && path.at(-1) !== null ? safe : "object.get and a default";
      return {
        file: definition.module.path,
        line: definition.rule.location?.row,
        message:
          `the ${OBJECTIONS.get(definition.name)} reads ${showPath(path)}, which the condition does not require, so leaving it out ` +
          `would remove the ${definition.name}; read it with ${fix}`,
      };
    });
}

export function messageRefusals(policy: RuleIndex): Refusal[] {
  return policy.own
    .filter(({ name, package: home }) => home === "data.countersign" && OBJECTIONS.has(name))
    .flatMap((definition) => refusalsOf(definition, policy));
}
