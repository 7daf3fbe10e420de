// Tools with arguments for them, and bindings that tie them to a few fixed policy records.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";
import type { RequestBinding } from "../../base/options.ts";
import { weighted } from "./scalars.ts";
import { members, objectOf, type SchemaSample, schemas, texts } from "./schemas.ts";

export interface FunctionTool {
  type?: "function";
  function: { name: string; description?: string; parameters?: JsonObject };
}

export function toolNamed(tools: FunctionTool[], name: string): FunctionTool {
  const found = tools.find((tool) => tool.function.name === name);
  if (found) return found;
  throw new TypeError(`There is no tool ${name}. The tools are ${tools.map((tool) => tool.function.name).join(", ")}.`);
}

export interface ToolSample {
  tool: FunctionTool;
  /** Arguments that fit its schema. The first is the target. */
  valid: JsonObject;
  /** Arguments that do not, where some are known. */
  invalid?: JsonObject;
}

const NAMES = ["get_order", "issue_refund", "delete_account", "run_shell", "send-email", "constructor", "__proto__"];
const DIALECTS = [
  {},
  { $schema: "https://json-schema.org/draft/2020-12/schema" },
  { $schema: "http://json-schema.org/draft-07/schema#" },
  { $schema: "https://json-schema.org/draft-07/schema" },
];

const EARNED = { risk_tier: "low", autonomy_allowed: true, minimum_evaluated: 0, minimum_success_lower_bound: 0 };
const ACTIONS = { any: { target: "*", ...EARNED }, pinned: { target: "api", ...EARNED }, risky: { target: "*" } };

/**
 * The records that `bindings` names, as bodies for `POST /v1/learning/policies/KEY/setup`. With them the base rules
 * give ACT to the actions `any` and `pinned`, which need no outcomes.
 */
export const POLICY_RECORDS = {
  open: { configuration: { actions: ACTIONS } },
  incident: {
    context_schema: { fields: { issue: { values: ["slow", "down"], required: true } } },
    configuration: { actions: ACTIONS },
  },
};

/** Mostly the first, and now and then one of the others. */
export function usually<const T>(usual: T, ...others: T[]): Arbitrary<T> {
  return weighted([4, fc.constant(usual)], [1, fc.constantFrom(...others)]);
}

export function tools(): Arbitrary<ToolSample> {
  const parts = fc.record({
    name: fc.constantFrom(...NAMES),
    type: usually<Pick<FunctionTool, "type">>({ type: "function" }, {}),
    dialect: fc.constantFrom(...DIALECTS),
    target: fc.tuple(fc.constantFrom("service", "order_id"), weighted([2, fc.constant("api")], [1, texts()])),
    targetByReference: fc.boolean(),
    others: members(schemas()),
    closed: fc.boolean(),
  });
  return parts.map(({ name, type, dialect, target: [argument, value], targetByReference, others, closed }) => {
    const Target = { type: ["string", "integer"] };
    const target: SchemaSample = {
      schema: targetByReference ? { $ref: "#/definitions/Target" } : Target,
      valid: value,
      invalid: true,
    };
    const { schema, valid, invalid } = objectOf([[argument, target], ...others], closed);
    const parameters = { ...dialect, ...schema, ...(targetByReference && { definitions: { Target } }) };
    return {
      tool: { ...type, function: { name, parameters } },
      valid: valid as JsonObject,
      invalid: invalid as JsonObject,
    };
  });
}

type Aim = Pick<RequestBinding, "policy_key" | "action_key" | "context">;

/** Most name a record, an action and a context that exist. */
export function aims(): Arbitrary<Aim> {
  const policy = usually<Omit<Aim, "action_key">>(
    { policy_key: "open", context: {} },
    { policy_key: "incident", context: { issue: "slow" } },
    { policy_key: "incident", context: { issue: null } },
    { policy_key: "missing", context: {} },
  );
  const action = weighted([5, fc.constantFrom("any", "pinned")], [1, fc.constantFrom("risky", "toString")]);
  return fc.tuple(policy, action).map(([chosen, action_key]) => ({ ...chosen, action_key }));
}

export function bindingOf({ valid }: ToolSample, aim: Aim): Required<RequestBinding> {
  const [[target_argument] = ["target"], ...fixed] = Object.entries(valid);
  return { ...aim, target_argument, fixed_arguments: Object.fromEntries(fixed) };
}

/** Bindings that the sample's valid arguments match. */
export function bindings(sample: ToolSample): Arbitrary<Required<RequestBinding>> {
  return aims().map((aim) => bindingOf(sample, aim));
}
