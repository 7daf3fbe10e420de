// Every mistake that would make a rule silently not fire.

import type { Refusal } from "../refusal.ts";
import type { ParsedModule } from "../rego/ast.ts";
import { RuleIndex } from "../rego/ast.ts";
import { lookupRefusals } from "../rego/lookups.ts";
import { readsOfRule } from "../rego/reads.ts";
import { Scope } from "../rego/scope.ts";
import { usesOf } from "../rego/uses.ts";
import { Values } from "../rego/values.ts";
import type { Stage } from "../stage.ts";
import type { ToolDefinition } from "../tools.ts";
import { findWarnings } from "../warnings.ts";
import { capabilitiesOf, compilerRefusals } from "./compiler.ts";
import { messageRefusals } from "./messages.ts";
import { nameRefusals } from "./names.ts";
import { parserRefusals } from "./parsers.ts";
import { pathRefusals } from "./paths.ts";
import { patternRefusals } from "./patterns.ts";
import { Toolset } from "./tools.ts";
import { TypeCheck } from "./types.ts";

export async function lintRules(
  stage: Stage,
  modules: ParsedModule[],
  tools: ToolDefinition[],
): Promise<{ refusals: Refusal[]; warnings: Refusal[] }> {
  const capabilities = await capabilitiesOf(stage);
  const compiled = await compilerRefusals(stage, capabilities);
  // With a file missing, its rules would seem to use nothing.
  if (modules.length < stage.modules.length) return { refusals: compiled, warnings: [] };

  const policy = new RuleIndex(modules);
  const reads = policy.own.flatMap((definition) => readsOfRule(new Scope(policy, definition)));
  const uses = usesOf(policy);
  const values = new Values(stage.data);
  const toolset = new Toolset(tools, values);
  const types = new TypeCheck(values, toolset, capabilities.builtins);
  const specific = [
    ...pathRefusals(reads, policy, stage.data),
    ...parserRefusals(reads, stage.data, tools),
    ...lookupRefusals(reads),
    ...nameRefusals(reads, policy),
    ...(await patternRefusals(uses, values, stage)),
    ...uses.flatMap((use) =>
      [...toolset.issues(use), ...types.issues(use)].map((message) => ({ file: use.file, line: use.line, message })),
    ),
  ];
  const isExplained = ({ file, line, message }: Refusal): boolean =>
    message.startsWith("conflicting rules")
      ? specific.length > 0
      : /^(undefined (ref|function data\.)|match error|\S+ invalid argument)/.test(message) &&
        specific.some((other) => other.file === file && other.line === line);
  return {
    refusals: [...specific, ...messageRefusals(policy), ...compiled.filter((refusal) => !isExplained(refusal))],
    warnings: findWarnings(uses, values, toolset, capabilities.builtins),
  };
}
