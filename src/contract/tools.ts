// The tools of a governed request, and the selection among them that it asks for.

import { type Static, Type } from "@sinclair/typebox";
import type { ValidationIssue } from "../base/errors.ts";
import { AnyObject, Closed, OneOf, shapeReader } from "../base/json/shape.ts";
import { isObject, type JsonObject, pointerTo, writeJson } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";

const ToolName = Type.String({ minLength: 1, maxLength: 256 });

export const Tool = Type.Object({
  type: Type.Optional(Type.Literal("function")),
  function: Type.Object({
    name: ToolName,
    parameters: Type.Optional(AnyObject({ description: "A JSON Schema, draft 7 or 2020-12." })),
  }),
});

export const ToolChoice = Type.Union(
  [
    OneOf(["auto", "none", "required"]),
    Closed({ type: Type.Literal("function"), function: Closed({ name: ToolName }) }),
  ],
  { expected: '"auto", "none", "required" or {"type":"function","function":{"name":NAME}}' },
);
export type ToolChoice = Static<typeof ToolChoice>;

const governedFields = shapeReader(
  Type.Object({
    tools: Type.Optional(Type.Array(Tool)),
    tool_choice: Type.Optional(ToolChoice),
    parallel_tool_calls: Type.Optional(Type.Boolean()),
  }),
);

export interface SuppliedTool {
  position: number;
  /** JSON text. A tool with no schema takes any object. */
  schema: string | undefined;
}

export interface Selection {
  tools: ReadonlyMap<string, SuppliedTool>;
  choice: ToolChoice;
  parallel: boolean;
}

export const schemaPointer = ({ position }: SuppliedTool): string => `/tools/${position}/function/parameters`;

/** A character is at most three bytes, so few texts need counting. */
const isLargerThan = (text: string, bytes: number): boolean =>
  text.length * 3 > bytes && Buffer.byteLength(text) > bytes;

function suppliedTools(
  list: unknown[],
  limits: Limits,
  issues: ValidationIssue[],
  texts: string[],
): Map<string, SuppliedTool> {
  const tools = new Map<string, SuppliedTool>();
  for (const [position, tool] of list.entries()) {
    if (!isObject(tool) || !isObject(tool.function) || typeof tool.function.name !== "string") continue;
    const { name, parameters } = tool.function;
    const first = tools.get(name);
    if (first) {
      const message = `repeats the name of tool ${first.position}; give each tool its own`;
      issues.push({ pointer: pointerTo("tools", position, "function", "name"), message });
      continue;
    }
    const supplied = {
      position,
      schema: isObject(parameters) ? (texts[position] ?? writeJson(parameters)) : undefined,
    };
    if (supplied.schema !== undefined && isLargerThan(supplied.schema, limits.schema_bytes)) {
      const message = `is larger than ${limits.schema_bytes} bytes (limits.schema_bytes)`;
      issues.push({ pointer: schemaPointer(supplied), message });
      supplied.schema = undefined;
    }
    tools.set(name, supplied);
  }
  return tools;
}

/** Reads as much as it can, so that later checks find their issues too. The result holds only if none was added. */
export function readSelection(
  body: JsonObject,
  limits: Limits,
  issues: ValidationIssue[],
  schemaTexts: string[] = [],
): Selection {
  const list = Array.isArray(body.tools) ? body.tools : [];
  const { tool_choice, parallel_tool_calls } = body;
  const tooMany = list.length > limits.tools;
  if (tooMany) issues.push({ pointer: "/tools", message: `has more than ${limits.tools} tools (limits.tools)` });
  issues.push(...governedFields.issues({ tools: tooMany ? [] : body.tools, tool_choice, parallel_tool_calls }));

  const tools = suppliedTools(list.slice(0, limits.tools), limits, issues, schemaTexts);
  const named = isObject(tool_choice) && isObject(tool_choice.function) ? tool_choice.function.name : undefined;
  if (typeof named === "string" && !tools.has(named)) {
    issues.push({ pointer: "/tool_choice/function/name", message: "must be the name of a tool in tools" });
  }
  for (const legacy of ["functions", "function_call"]) {
    if ((body[legacy] ?? null) === null) continue;
    issues.push({ pointer: `/${legacy}`, message: "cannot be governed; use tools and tool_choice" });
  }
  return { tools, choice: (tool_choice ?? "auto") as ToolChoice, parallel: parallel_tool_calls !== false };
}
