// A rule under the wrong name, or in the wrong package, compiles and is never asked.

import { distance } from "fastest-levenshtein";
import { isAnagram, type Refusal } from "../refusal.ts";
import type { Definition, RuleIndex } from "../rego/ast.ts";
import type { Read } from "../rego/reads.ts";

const PACKAGE = "data.countersign";

/** Each set, and the words that other tools use for it. */
const SETS: [name: string, others: RegExp][] = [
  ["block", /^(block(ed|ing)|den(y|ies|ied)|violations?|reject(s|ed)?|forbid(s|den)?|refuse[sd]?)$|^(deny|block)_/],
  ["ask", /^(ask(ed|ing)|warn(s|ings?)?|holds?|review|confirm|escalate)$|^ask_/],
  ["act", /^(allow(s|ed)?|permit(s|ted)?|accept)$/],
  ["approval", /^(approve[sd]?|approvers?|(needs?|requires?)_approval)$/],
  ["budget", /^(charges?|quotas?|rate_limits?)$/],
];

const MEMBERS: Record<string, string> = {
  approval: '{"quorum": 1}',
  budget: '{"name": ..., "key": ..., "limit": ..., "window_seconds": ...}',
};

function setMeantBy(name: string): string | undefined {
  const word = name.toLowerCase();
  const isNear = (set: string): boolean => distance(word, set) <= (set.length > 5 ? 2 : 1) || isAnagram(word, set);
  return SETS.find(([set, others]) => others.test(word) || isNear(set))?.[0];
}

function nameFault({ rule, name, package: home }: Definition, isUsed: boolean): string | undefined {
  const { ref, args, key, value, assign } = rule.head;
  const set = setMeantBy(name);
  const form = `write \`${set} contains ${MEMBERS[set ?? ""] ?? '"reason"'} if ...\``;
  if (home === PACKAGE) {
    if (name === "decision") return "decision is the base's entrypoint; add to block, ask, act or approval instead";
    if (name === set) return key && !value && ref.length === 1 ? undefined : `${name} is a set; ${form}`;
    if (name === "deny" || name === "allow") return `a rule named ${name} has no effect; ${form}`;
  } else if (name === set && !args && (!value || !isUsed)) {
    return `${name} has no effect in package ${home.slice("data.".length)}; move it to package countersign`;
  }
  // A constant or a function is a helper whatever its name, and so is a rule that another uses.
  if (!set || isUsed || args || (assign && !rule.default)) return undefined;
  return `no rule uses ${name}, so it has no effect; ${form}${home === PACKAGE ? "" : " in package countersign"}`;
}

export function nameRefusals(reads: Read[], policy: RuleIndex): Refusal[] {
  const used = new Set(reads.flatMap(({ path }) => policy.find(path)?.definitions ?? []));
  return policy.own.flatMap((definition) => {
    const message = nameFault(definition, used.has(definition));
    return message ? { file: definition.module.path, line: definition.rule.location?.row, message } : [];
  });
}
