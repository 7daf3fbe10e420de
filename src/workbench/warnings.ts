// Warns of rules that are safe, but give `advice_error` to calls that their author did not have in mind.

import type { Refusal } from "./refusal.ts";
import type { BuiltinDeclaration } from "./refusals/compiler.ts";
import { type Toolset, withinArguments } from "./refusals/tools.ts";
import { callOf, descendants, dotted, type Expression, isTerm, type RegoTerm, stepsOf } from "./rego/ast.ts";
import { showPath } from "./rego/reads.ts";
import type { Use } from "./rego/uses.ts";
import { branchesOf, isConstant, type Values } from "./rego/values.ts";

const NAME_FIRST = "conditions run in order, so put the test of the tool first";
const GUARD_FIRST =
  "a failure is never a mere false, so test the value first, with is_number, is_string or regex.match";

const PARSERS = /^(to_number|json\.unmarshal|time\.parse_|units\.parse|semver\.compare|base64(url)?\.decode)/;
const NULLABLE = /^input\.(request\.(user_id|session_id)|call\.target)$/;
const GUARDS = /^(is_[a-z]+|type_name|regex\.match|.*is_valid|.*made_of)$/;

/** For a ruling's errors, if a built-in is among their causes. */
export function howToMend(errors: string[]): string[] {
  if (!errors.some((error) => error.includes(", in the rule "))) return [];
  return [
    `If that rule is for another tool: ${NAME_FIRST}.`,
    `If it expects such a value, as with else or not: ${GUARD_FIRST}.`,
  ];
}

const canFail = ({ name, decl }: BuiltinDeclaration): boolean =>
  /^[gl]te?$/.test(name) || (name !== "object.get" && (decl.args ?? []).some(({ type, of }) => type !== "any" || of));

/** The gateway passes over a rule that fails such a test, wherever in the body it stands. */
function namesToolInPlace(expression: Expression): boolean {
  const { name = "", operands = [] } = callOf(expression) ?? {};
  const isName = (term: RegoTerm): boolean => dotted(stepsOf(term)) === "input.call.name";
  const isText = (term: RegoTerm): boolean =>
    term.type === "string" || (term.type === "set" && (term.value as RegoTerm[]).every(isText));
  return (
    !expression.negated &&
    /^(equal|eq|internal\.member_2)$/.test(name) &&
    operands.some(isName) &&
    operands.some(isText)
  );
}

export function findWarnings(uses: Use[], values: Values, toolset: Toolset, builtins: BuiltinDeclaration[]): Refusal[] {
  const fallible = new Map(builtins.filter(canFail).map(({ name, infix }) => [name, infix ?? name]));
  return uses.flatMap(({ node, scope, bodies: [body], file, line }) => {
    const { name = "", operands = [] } = callOf(node) ?? {};
    if (!fallible.has(name) || body?.scope !== scope) return [];
    const at = body.expressions.findIndex((expression) => [...descendants(expression)].includes(node));
    const before: Expression[] = at < 0 ? body.expressions : body.expressions.slice(0, at);
    if ([...descendants(before)].some((each) => GUARDS.test(callOf(each)?.name ?? ""))) return [];

    const given = operands.flatMap((operand) => values.of(operand, scope));
    const readsArgument = given.some((each) => each.kind === "input" && withinArguments(each.path)?.length);
    const isLimited = (expressions: Expression[]): boolean => toolset.limitOf({ expressions, scope }) !== undefined;
    const warn = (when: string, fix: string): Refusal => ({
      file,
      line,
      message: `${fallible.get(name)} gives advice_error ${when}; ${fix}`,
    });
    const nullable = given.find((each) => each.kind === "input" && NULLABLE.test(showPath(each.path)));
    const testsNull = [...descendants(before)].some((each) => isTerm(each) && each.type === "null");
    if (nullable?.kind === "input" && !testsNull) return warn(`when ${showPath(nullable.path)} is null`, GUARD_FIRST);
    if (
      readsArgument &&
      !isLimited(before) &&
      isLimited(body.expressions) &&
      !body.expressions.some(namesToolInPlace)
    ) {
      return warn("if another tool's argument does not suit it", NAME_FIRST);
    }
    const hasElse = branchesOf(scope.definition.rule).some((rule) => rule.body === body.expressions && rule.else);
    const isTest = hasElse || body.expressions[at]?.negated;
    return isTest && PARSERS.test(name) && !given.every(isConstant)
      ? warn("on a value that it cannot read", GUARD_FIRST)
      : [];
  });
}
