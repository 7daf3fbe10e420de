// Governed requests that break the contract, with every fault that each must be told.

import { expect } from "vitest";
import { BINDING, governed, INSPECT, tool } from "../support/services.ts";

export const LIMITS = { tools: 3, schema_bytes: 400 };

const BOUND = "/tool_advice/bindings/inspect_service";
const NO_TOOLS = "/tools: must list at least one function tool when tool_advice is set";
const NO_SUCH_TOOL = `${BOUND}: names no tool in tools; supply it or remove this`;
const CHOICES = '/tool_choice: must be "auto", "none", "required" or {"type":"function","function":{"name":NAME}}';
const LEGACY = "cannot be governed; use tools and tool_choice";
const RULED_OUT = "is not an argument that the tool's schema allows";

const closed = [tool("inspect_service", { ...INSPECT.function.parameters, additionalProperties: false })];
const beside = (other) => ({ tools: [INSPECT, other] });
const advising = (tool_advice) => ({ tool_advice });
const starting = (text) => expect.stringMatching(`^${text}`);

export const schemaOfBytes = (bytes) => ({ title: "é".repeat(100) + "a".repeat(bytes - 212) });

export const REFUSALS = [
  ["streaming", { stream: true }, "/stream: must be false with tool_advice; a key with a profile can stream"],
  ["an agent scope", { agent_id: "a" }, "/agent_id: cannot be used with tool_advice; remove it"],
  ["a run scope", { run_id: "r" }, "/run_id: cannot be used with tool_advice; remove it"],
  ["the whole collection as scope", { scope: "all" }, '/scope: cannot be "all" with tool_advice; remove it'],
  ["legacy functions", { functions: [INSPECT.function] }, `/functions: ${LEGACY}`],
  ["a legacy function_call", { function_call: "auto" }, `/function_call: ${LEGACY}`],
  ["no tools", { tools: undefined }, NO_TOOLS, NO_SUCH_TOOL],
  ["an empty list of tools", { tools: [] }, NO_TOOLS, NO_SUCH_TOOL],
  ["tools that are no list", { tools: "all" }, "/tools: must be array", NO_TOOLS, NO_SUCH_TOOL],
  ["a tool that is null", beside(null), "/tools/1: must be object"],
  [
    "a custom tool",
    beside({ type: "custom", custom: { name: "shell" } }),
    "/tools/1/function: is required",
    '/tools/1/type: must be "function"',
  ],
  [
    "tools with no names",
    { tools: [INSPECT, { function: {} }, { function: {} }] },
    "/tools/1/function/name: is required",
    "/tools/2/function/name: is required",
  ],
  ["a tool with an empty name", beside(tool("")), "/tools/1/function/name: must NOT have fewer than 1 characters"],
  [
    "two tools of one name",
    beside(tool("inspect_service", { additionalProperties: false })),
    "/tools/1/function/name: repeats the name of tool 0; give each tool its own",
  ],
  ["a schema that is no object", beside(tool("b", "{}")), "/tools/1/function/parameters: must be object"],
  ["an invalid schema", beside(tool("b", { type: "dict" })), starting("/tools/1/function/parameters/type: ")],
  [
    "an invalid schema of the bound tool",
    { tools: [tool("inspect_service", { required: 1, additionalProperties: false })] },
    starting("/tools/0/function/parameters/required: "),
  ],
  [
    "a schema that refers outside itself",
    beside(tool("b", { $ref: "other.json" })),
    starting("/tools/1/function/parameters/\\$ref: "),
  ],
  [
    "a pattern that does not compile",
    beside(tool("b", { properties: { p: { pattern: "(" } } })),
    starting("/tools/1/function/parameters/properties/p/pattern: "),
  ],
  [
    "too many tools",
    { tools: [INSPECT, tool("b"), tool("c"), tool("b", 1)] },
    "/tools: has more than 3 tools (limits.tools)",
  ],
  [
    "too large a schema",
    beside(tool("b", schemaOfBytes(401))),
    "/tools/1/function/parameters: is larger than 400 bytes (limits.schema_bytes)",
  ],
  [
    "too large a schema, which is not read",
    beside(tool("b", { ...schemaOfBytes(401), type: "dict" })),
    "/tools/1/function/parameters: is larger than 400 bytes (limits.schema_bytes)",
  ],
  ["advice that is no object", advising(true), "/tool_advice: must be object"],
  ["no bindings", advising({}), "/tool_advice/bindings: is required"],
  [
    "empty bindings",
    advising({ bindings: {} }),
    "/tool_advice/bindings: must be an object that binds at least one tool by name",
  ],
  [
    "bindings that are a list",
    advising({ bindings: [BINDING] }),
    "/tool_advice/bindings: must be an object that binds at least one tool by name",
  ],
  ["a binding that is null", advising({ bindings: { inspect_service: null } }), `${BOUND}: must be object`],
  ["a binding to a tool not supplied", { tools: [tool("list_services")] }, NO_SUCH_TOOL],
  [
    "a binding for any tool",
    advising({ bindings: { "*": BINDING, "a/b": BINDING } }),
    "/tool_advice/bindings/*: names no tool in tools; supply it or remove this",
    "/tool_advice/bindings/a~1b: names no tool in tools; supply it or remove this",
  ],
  [
    "a binding with no policy, action or target argument",
    advising({ bindings: { inspect_service: {} } }),
    ...["policy_key", "action_key", "target_argument"].map((field) => `${BOUND}/${field}: is required`),
  ],
  [
    "a target argument that is no name",
    { tools: closed, binding: { target_argument: 7, fixed_arguments: "x" } },
    `${BOUND}/target_argument: must be string`,
    `${BOUND}/fixed_arguments: must be object`,
  ],
  [
    "a target that is also fixed",
    { binding: { target_argument: "operation" } },
    `${BOUND}/target_argument: is also in fixed_arguments; remove it there`,
  ],
  [
    "a target that the schema rules out",
    { tools: closed, binding: { target_argument: "host" } },
    `${BOUND}/target_argument: ${RULED_OUT}`,
  ],
  [
    "a fixed argument that the schema rules out",
    { tools: closed, binding: { fixed_arguments: { force: true } } },
    `${BOUND}/fixed_arguments/force: ${RULED_OUT}`,
  ],
  [
    "a fixed value that the schema rules out",
    { binding: { fixed_arguments: { operation: 1 } } },
    starting(`${BOUND}/fixed_arguments/operation: does not fit the tool's schema: .*string`),
  ],
  [
    "a verdict chosen by the caller",
    { binding: { verdict: "act" } },
    `${BOUND}/verdict: is not a known field; use policy_key, action_key, context, target_argument, fixed_arguments`,
  ],
  [
    "an unknown field of the advice",
    advising({ ...governed().tool_advice, wait_seconds: 1 }),
    "/tool_advice/wait_seconds: is not a known field; use mode, bindings",
  ],
  ["the operator's mode", { mode: "enforce" }, "/tool_advice/mode: must be one of hold, annotate"],
  ["tool_choice any", { tool_choice: "any" }, CHOICES],
  ["a flat tool_choice", { tool_choice: { type: "function", name: "inspect_service" } }, CHOICES],
  ["allowed_tools", { tool_choice: { type: "allowed_tools", allowed_tools: { mode: "auto", tools: [] } } }, CHOICES],
  ["a tool_choice with no name", { tool_choice: { type: "function", function: {} } }, CHOICES],
  [
    "a tool_choice of a tool not supplied",
    { tool_choice: { type: "function", function: { name: "Inspect_Service" } } },
    "/tool_choice/function/name: must be the name of a tool in tools",
  ],
  ["parallel_tool_calls as text", { parallel_tool_calls: "false" }, "/parallel_tool_calls: must be boolean"],
  ["stream as text", { stream: "true" }, "/stream: must be boolean"],
  [
    "no model and no messages",
    { model: undefined, messages: undefined },
    "/model: is required",
    "/messages: is required",
  ],
  ["an empty model", { model: "" }, "/model: must NOT have fewer than 1 characters"],
  ["a message that is no object", { messages: ["Hello"] }, "/messages/0: must be object"],
  ["every end user", { user_id: "*" }, `/user_id: must be an end user's id of 1 to 256 characters, other than "*"`],
  ["a control character in an id", { session_id: "a\0" }, "/session_id: must have no control characters"],
  ["an unknown scope", { scope: "any" }, "/scope: must be one of exact, all"],
  ["an unknown grounding mode", { grounding_mode: "hard" }, "/grounding_mode: must be one of strict, soft, off"],
  [
    "an unknown or mistyped feature",
    { features: { memry: false, learning: "no" } },
    "/features/memry: is not a known field; use memory, user_profile, personalization, learning, deep_analytics",
    "/features/learning: must be boolean",
  ],
  [
    "several issues at once",
    { ...beside(tool("b", { type: "dict" })), mode: "x", stream: true, tool_choice: "any", functions: [] },
    "/tool_advice/mode: must be one of hold, annotate",
    CHOICES,
    `/functions: ${LEGACY}`,
    starting("/tools/1/function/parameters/type: "),
    "/stream: must be false with tool_advice; a key with a profile can stream",
  ],
].map(([name, options, ...issues]) => ({ name, body: chatBody(options), issues }));

export function chatBody(options = {}) {
  const body = { model: "scripted", messages: [{ role: "user", content: "Hello" }], ...governed(options) };
  return JSON.parse(JSON.stringify(body));
}
