// What `tool_advice` demands of the rest of its request.

import type { ToolSelection } from "../base/calls.ts";
import type { ValidationIssue } from "../base/errors.ts";
import { isObject, type JsonObject, pointerTo } from "../base/json/value.ts";
import type { SchemaChecker } from "./schema/checker.ts";

export function optionIssues(body: JsonObject, { tools }: ToolSelection): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  const refuse = (field: string, message: string): number => issues.push({ pointer: `/${field}`, message });
  if (body.stream === true) refuse("stream", "must be false with tool_advice; a key with a profile can stream");
  for (const field of ["agent_id", "run_id"]) {
    if ((body[field] ?? null) !== null) refuse(field, "cannot be used with tool_advice; remove it");
  }
  if (body.scope === "all") refuse("scope", 'cannot be "all" with tool_advice; remove it');
  if (tools.size === 0) refuse("tools", "must list at least one function tool when tool_advice is set");
  return issues;
}

export const under = (pointer: string, issues: ValidationIssue[]): ValidationIssue[] =>
  issues.map((issue) => ({ ...issue, pointer: pointer + issue.pointer }));

/** A tool with none may take no argument at all, and so have no target. */
function hasProperties(schema: string | undefined): boolean {
  const { properties } = JSON.parse(schema ?? "{}") as JsonObject;
  return isObject(properties) && Object.keys(properties).length > 0;
}

/** `advice` may be malformed: that is reported by its shape. `unusable` names tools whose schemas have issues. */
export async function bindingIssues(
  advice: unknown,
  { tools }: ToolSelection,
  unusable: ReadonlySet<string>,
  rulesOut: (
    schema: string,
    binding: Parameters<SchemaChecker["rulesOut"]>[1],
  ) => Promise<ValidationIssue[]> | ValidationIssue[],
): Promise<ValidationIssue[]> {
  const issues: ValidationIssue[] = [];
  for (const [name, binding] of Object.entries(isObject(advice) && isObject(advice.bindings) ? advice.bindings : {})) {
    const tool = tools.get(name);
    const found: ValidationIssue[] = tool
      ? []
      : [{ pointer: "", message: "names no tool in tools; supply it or remove this" }];
    if (isObject(binding)) {
      const target = typeof binding.target_argument === "string" ? binding.target_argument : undefined;
      const fixed = isObject(binding.fixed_arguments) ? binding.fixed_arguments : {};
      if ((binding.target_argument ?? null) === null && hasProperties(tool?.schema)) {
        found.push({ pointer: "/target_argument", message: "is required" });
      }
      if (target !== undefined && Object.hasOwn(fixed, target)) {
        found.push({ pointer: "/target_argument", message: "is also in fixed_arguments; remove it there" });
      }
      if (tool?.schema && !unusable.has(name)) found.push(...(await rulesOut(tool.schema, { target, fixed })));
    }
    if (found.length > 0) issues.push(...under(pointerTo("tool_advice", "bindings", name), found));
  }
  return issues;
}
