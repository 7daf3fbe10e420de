// Finds the lookups that rules read. The gateway notices that one is missing only if the build can tell its name.

import { LOOKUP_NAME } from "../../base/settings/lookups.ts";
import type { Refusal } from "../refusal.ts";
import { type ParsedModule, RuleIndex } from "./ast.ts";
import { type Read, readsOfRule, showPath } from "./reads.ts";
import { Scope } from "./scope.ts";

const isOfLookups = ({ path }: Read): boolean => path[0] === "input" && path[1] === "lookups";
const nameIn = ({ path }: Read): string | undefined => LOOKUP_NAME.exec(path[2] ?? "")?.[0];

export function lookupsRead(modules: ParsedModule[]): string[] {
  const policy = new RuleIndex(modules);
  const reads = policy.own.flatMap((definition) => readsOfRule(new Scope(policy, definition)));
  return [...new Set(reads.filter(isOfLookups).flatMap((read) => nameIn(read) ?? []))];
}

export function lookupRefusals(reads: Read[]): Refusal[] {
  return reads
    .filter((read) => isOfLookups(read) && nameIn(read) === undefined)
    .map(({ path, file, line }) => {
      return { file, line, message: `${showPath(path.slice(0, 3))} names no lookup; write it as in input.lookups.crm` };
    });
}
