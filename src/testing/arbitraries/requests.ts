// Chat requests with `tool_advice`: those that the contract takes, and those that it must refuse.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";
import type { RequestBinding } from "../../base/options.ts";
import { texts } from "./schemas.ts";
import { aims, bindingOf, type FunctionTool, type ToolSample, tools, usually } from "./tools.ts";

export type AdviceMode = "hold" | "annotate";

export interface AdvisedRequest extends JsonObject {
  tools: FunctionTool[];
  tool_choice?: "auto" | "none" | "required" | { type: "function"; function: { name: string } } | null;
  parallel_tool_calls?: boolean | null;
  max_tokens?: number;
  tool_advice: { mode: AdviceMode; bindings: Record<string, Required<RequestBinding>> };
}

export interface RequestSample {
  request: AdvisedRequest;
  /** One for each of its tools. */
  samples: ToolSample[];
}

const EARLIER = { id: "c1", type: "function", function: { name: "get_order", arguments: "{}" } };
const HISTORIES = [
  [],
  [{ role: "system", content: "Be brief." }],
  [
    { role: "assistant", content: null, tool_calls: [EARLIER] },
    { role: "tool", tool_call_id: "c1", content: '{"status":"shipped"}' },
    { role: "assistant", content: "It has shipped.", tool_calls: null },
  ],
];

export function validRequests(mode?: AdviceMode): Arbitrary<RequestSample> {
  const entry = fc.record({ sample: tools(), aim: aims(), bound: usually(true, false) });
  const parts = fc.record({
    entries: fc.uniqueArray(entry, { minLength: 1, maxLength: 3, selector: ({ sample }) => sample.tool.function.name }),
    mode: mode ? fc.constant(mode) : fc.constantFrom<AdviceMode>("hold", "annotate"),
    history: fc.constantFrom(...HISTORIES),
    content: texts(),
    choice: usually(undefined, "auto", "none", "required", "named", null),
    options: usually<JsonObject>(
      {},
      { parallel_tool_calls: false },
      { max_tokens: 12 },
      { stream: false, agent_id: null, parallel_tool_calls: null, functions: null },
      { features: { memory: false }, provider_option: { seed: 1 } },
    ),
  });
  return parts.map(({ entries, mode, history, content, choice, options }) => {
    const samples = entries.map(({ sample }) => sample);
    const bound = entries.filter(({ bound }, at) => bound || at === 0);
    const bindings = bound.map(({ sample, aim }) => [sample.tool.function.name, bindingOf(sample, aim)]);
    const name = samples[0]?.tool.function.name ?? "";
    const request: AdvisedRequest = {
      model: "scripted",
      messages: [...history, { role: "user", content }],
      tools: samples.map(({ tool }) => tool),
      tool_choice: choice === "named" ? { type: "function", function: { name } } : choice,
      ...options,
      tool_advice: { mode, bindings: Object.fromEntries(bindings) },
    };
    return { request, samples };
  });
}

/** The fields that break a valid request. `name` is that of its first tool, which is bound. */
type Breach = (request: AdvisedRequest, name: string) => JsonObject;

const withTool =
  (tool: JsonObject): Breach =>
  ({ tools }) => ({ tools: [...tools, tool] });
const withSchema = (schema: JsonObject): Breach =>
  withTool({ function: { name: "faulty", parameters: { properties: { value: schema } } } });
const withBinding =
  (change: (binding: Required<RequestBinding>) => JsonObject): Breach =>
  ({ tool_advice: advice }, name) => {
    const binding = advice.bindings[name] as Required<RequestBinding>;
    return { tool_advice: { ...advice, bindings: { ...advice.bindings, [name]: { ...binding, ...change(binding) } } } };
  };
const withClosedTool =
  (binding: JsonObject): Breach =>
  ({ tools, tool_advice }) => {
    const parameters = { properties: { id: {}, count: { type: "integer" } }, additionalProperties: false };
    const bindings = { ...tool_advice.bindings, closed: { policy_key: "open", action_key: "any", ...binding } };
    return { tools: [...tools, { function: { name: "closed", parameters } }], tool_advice: { bindings } };
  };

const BREACHES: Record<string, Breach> = {
  "a stream": () => ({ stream: true }),
  "an agent": () => ({ agent_id: "agent-1" }),
  "a run": () => ({ run_id: "run-1" }),
  "the whole collection": () => ({ scope: "all" }),
  "legacy functions": (_request, name) => ({ functions: [{ name }] }),
  "a legacy function_call": () => ({ function_call: "auto" }),
  "no tools": () => ({ tools: [] }),
  "a custom tool": withTool({ type: "custom", custom: { name: "shell" } }),
  "two tools of one name": ({ tools }) => ({ tools: [...tools, tools[0]] }),
  "a schema with an unknown type": withSchema({ type: "text" }),
  "a schema with a broken pattern": withSchema({ pattern: "(" }),
  "a schema that refers outside itself": withSchema({ $ref: "other.json" }),
  "a schema that refers to nothing": withSchema({ $ref: "#/$defs/Missing" }),
  "no bindings": () => ({ tool_advice: { bindings: {} } }),
  "an unknown mode": ({ tool_advice }) => ({ tool_advice: { ...tool_advice, mode: "enforce" } }),
  "an unknown field": ({ tool_advice }) => ({ tool_advice: { ...tool_advice, verdict: "act" } }),
  "a binding to a tool not supplied": ({ tools }) => ({
    tools: [...tools.slice(1), { function: { name: "another" } }],
  }),
  "an unknown field in a binding": withBinding(() => ({ verdict: "act" })),
  "a binding with no policy": withBinding(() => ({ policy_key: null })),
  "a target that is also fixed": withBinding(({ target_argument }) => ({ fixed_arguments: { [target_argument]: "" } })),
  "a target that the schema rules out": withClosedTool({ target_argument: "other" }),
  "a fixed value that the schema rules out": withClosedTool({ target_argument: "id", fixed_arguments: { count: "1" } }),
  'tool_choice "any"': () => ({ tool_choice: "any" }),
  "a flat tool_choice": (_request, name) => ({ tool_choice: { type: "function", name } }),
  "a tool_choice of allowed tools": ({ tools }) => ({
    tool_choice: { type: "allowed_tools", allowed_tools: { mode: "auto", tools } },
  }),
  "a tool_choice of a tool not supplied": () => ({ tool_choice: { type: "function", function: { name: "absent" } } }),
};

/** A valid request with one fault, which `fault` names. */
export function invalidRequests(): Arbitrary<{ request: JsonObject; fault: string }> {
  return fc
    .tuple(validRequests(), fc.constantFrom(...Object.entries(BREACHES)))
    .map(([{ request }, [fault, breach]]) => {
      return { request: { ...request, ...breach(request, request.tools[0]?.function.name ?? "") }, fault };
    });
}
