// Every mistake that would make a rule silently not fire.

import type { Refusal } from "../refusal.ts";
import { parseModules } from "../rego/ast.ts";
import { Policy } from "../rego/policy.ts";
import { readsOfRule } from "../rego/reads.ts";
import { Scope } from "../rego/scope.ts";
import type { Stage } from "../stage.ts";
import { compilerRefusals } from "./compiler.ts";
import { messageRefusals } from "./messages.ts";
import { nameRefusals } from "./names.ts";
import { pathRefusals } from "./paths.ts";

export async function findRefusals(stage: Stage): Promise<Refusal[]> {
  const compiled = await compilerRefusals(stage);
  const modules = await parseModules(stage);
  // With a file missing, its rules would seem to use nothing.
  if (modules.length < stage.modules.length) return compiled;

  const policy = new Policy(modules);
  const reads = policy.own.flatMap((definition) => readsOfRule(new Scope(policy, definition)));
  const specific = [...pathRefusals(reads, policy, stage.data), ...nameRefusals(reads, policy)];
  const isExplained = ({ file, line, message }: Refusal): boolean =>
    message.startsWith("conflicting rules")
      ? specific.length > 0
      : /^undefined (ref|function data\.)/.test(message) &&
        specific.some((other) => other.file === file && other.line === line);
  return [...specific, ...messageRefusals(policy), ...compiled.filter((refusal) => !isExplained(refusal))];
}
