// Collects the tools that a governed request declares, in any protocol, and checks their names and sizes.

import type { DeclaredTool } from "../base/calls.ts";
import type { ValidationIssue } from "../base/errors.ts";
import { isObject, writeJson } from "../base/json/value.ts";
import type { BodySource, RequestBody } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import { isLargerThan } from "../base/text.ts";

/** A tool as its protocol found it. The pointers say where its name and schema are in the request. */
export interface ToolEntry {
  position: number;
  kind?: string;
  name: string;
  namePointer: string;
  schema: unknown;
  schemaPointer: string;
}

export function toolCountIssues(count: number, { tools }: Limits): ValidationIssue[] {
  return count > tools ? [{ pointer: "/tools", message: `has more than ${tools} tools (limits.tools)` }] : [];
}

export type ToolReader<T> = (
  body: Pick<RequestBody, "value" | "schemas">,
  limits: Limits,
  issues: ValidationIssue[],
) => T;

/** `read`, shown no field but `tools`. A list that requests share is read once, if it has no issue. */
export function oncePerToolList<T>(read: ToolReader<T>): ToolReader<T> {
  const known = new WeakMap<object, T>();
  return ({ value: { tools }, schemas }, limits, issues) => {
    const isShared = Array.isArray(tools) && Object.isFrozen(tools);
    const before = issues.length;
    const result = (isShared && known.get(tools)) || read({ value: { tools }, schemas }, limits, issues);
    if (isShared && issues.length === before) known.set(tools, result);
    return result;
  };
}

/** Adds to `issues`, and keeps what it can, so that later checks find their issues too. */
export function declareTools(
  entries: ToolEntry[],
  { schemas }: Pick<BodySource, "schemas">,
  limits: Limits,
  issues: ValidationIssue[],
): Map<string, DeclaredTool> {
  const tools = new Map<string, DeclaredTool>();
  for (const { kind, name, namePointer, schema: given, schemaPointer: pointer } of entries) {
    if (tools.has(name)) {
      const first = entries.find((entry) => entry.name === name) as ToolEntry;
      issues.push({
        pointer: namePointer,
        message: `repeats the name of tool ${first.position}; give each tool its own`,
      });
      continue;
    }
    let schema = isObject(given) ? (schemas.get(pointer) ?? writeJson(given)) : undefined;
    if (schema !== undefined && isLargerThan(schema, limits.schema_bytes)) {
      issues.push({ pointer, message: `is larger than ${limits.schema_bytes} bytes (limits.schema_bytes)` });
      schema = undefined;
    }
    tools.set(name, { kind, schema, pointer });
  }
  return tools;
}
