// What the checks of constants share: how one is shown, and whether a rule passes over some of a list.

import { writeJson } from "../../base/json/value.ts";
import { callOf, type RegoTerm, variablesIn } from "../rego/ast.ts";
import { readsOf } from "../rego/reads.ts";
import type { Scope } from "../rego/scope.ts";
import type { Use } from "../rego/uses.ts";
import type { Constant } from "../rego/values.ts";

const SHOWN_LENGTH = 80;

export function showConstant({ value, origin }: Constant): string {
  const text = writeJson(value instanceof Set ? [...value] : value);
  return `${text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH)}...` : text}${origin ? ` (in ${origin})` : ""}`;
}

/** The local variables and parameters from which a term gets its value. */
function sourcesOf(term: RegoTerm, scope: Scope, found = new Map<Scope, Set<string>>()): Map<Scope, Set<string>> {
  for (const name of variablesIn(term)) {
    const source = scope.lookUp(name);
    if ((source ? "path" in source : !scope.isLocal(name)) || found.get(scope)?.has(name)) continue;
    found.set(scope, (found.get(scope) ?? new Set<string>()).add(name));
    if (source && "term" in source) sourcesOf(source.term, source.scope, found);
  }
  return found;
}

/** Whether a condition such as `rule.kind == "regex"` picks among the constants that the term can be. */
export function isFiltered(term: RegoTerm, { node, scope, bodies }: Use): boolean {
  const sources = sourcesOf(term, scope);
  return bodies.some((body) =>
    body.expressions.some(
      (other) =>
        other !== node &&
        callOf(other)?.name !== "assign" &&
        !("symbols" in other.terms) &&
        variablesIn(other).some((name) => sources.get(body.scope)?.has(name)) &&
        !readsOf(other, body.scope, { enter: (all) => all }).some(({ path }) => path[0] === "input"),
    ),
  );
}
