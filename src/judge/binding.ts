// Compares a call with its binding and with the policy record that the binding names.

import { describeIssues } from "../base/errors.ts";
import { sameJson } from "../base/json/canonical.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import type { InputBinding } from "../policy/input.ts";
import type { Doubt } from "./doubts.ts";
import type { FoundEvidence } from "./evidence.ts";
import { ANY, actionOf, contextIssues, type PolicyRecord } from "./outcomes/record.ts";

const MAX_NAMED = 10;

/** Undefined when the binding names no target argument, or the call lacks it. */
export function targetOf({ target_argument: name }: InputBinding, args: JsonObject): unknown {
  return name !== null && Object.hasOwn(args, name) ? args[name] : undefined;
}

function argumentDoubts(binding: InputBinding, args: JsonObject): Doubt[] {
  const { source, target_argument, fixed_arguments: fixed } = binding;
  const problems: string[] = [];
  if (target_argument !== null && !Object.hasOwn(args, target_argument)) {
    problems.push(`the target ${JSON.stringify(target_argument)} is missing`);
  }
  for (const [name, value] of Object.entries(fixed)) {
    if (Object.hasOwn(args, name) && sameJson(args[name], value)) continue;
    problems.push(`${JSON.stringify(name)} must be ${writeJson(value)}`);
  }
  // A profile leaves the other arguments to the rules.
  for (const name of source === "request" ? Object.keys(args) : []) {
    if (name === target_argument || Object.hasOwn(fixed, name)) continue;
    problems.push(`${JSON.stringify(name)} is neither the target nor fixed`);
  }
  if (problems.length === 0) return [];
  return [{ code: "argument_mismatch", message: problems.slice(0, MAX_NAMED).join("; ") }];
}

function recordDoubts(binding: InputBinding, record: PolicyRecord | undefined, tool: string, target: unknown): Doubt[] {
  const action = record && actionOf(record, binding.action_key);
  if (!record || !action) {
    if (binding.source === "profile") return [];
    const policy = `policy ${JSON.stringify(binding.policy_key)}`;
    const message = record
      ? `${policy} has no action ${JSON.stringify(binding.action_key)}`
      : `there is no ${policy} in this collection and end-user scope`;
    return [{ code: "policy_not_found", message }];
  }
  const doubts: Doubt[] = [];
  // A missing target is already an argument mismatch.
  const missing = target === undefined && binding.target_argument !== null;
  if (action.target !== ANY && !missing && !sameJson(target, action.target)) {
    doubts.push({ code: "target_mismatch", message: `the action's target is ${writeJson(action.target)}` });
  }
  if (action.tools && !action.tools.includes(tool)) {
    doubts.push({ code: "target_mismatch", message: `the action takes only the tools ${writeJson(action.tools)}` });
  }
  const issues = contextIssues(record.context_schema, binding.context);
  if (issues.length > 0) doubts.push({ code: "context_invalid", message: describeIssues(issues) });
  return doubts;
}

export function bindingDoubts(
  { name, supplied, args }: { name: string; supplied: boolean; args: JsonObject | undefined },
  binding: InputBinding | null,
  found: FoundEvidence,
): Doubt[] {
  if (!binding) return supplied ? [{ code: "unbound_tool", message: "the tool has no binding" }] : [];
  const ofArguments = args ? argumentDoubts(binding, args) : [];
  if (found.failure) return [...ofArguments, found.failure];
  return args ? [...ofArguments, ...recordDoubts(binding, found.record, name, targetOf(binding, args))] : [];
}
