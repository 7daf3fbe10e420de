// A policy record: the actions of one policy in one scope, and the contexts that it accepts.

import { type Static, Type } from "@sinclair/typebox";
import type { ValidationIssue } from "../../base/errors.ts";
import { canonicalJson, digestOf, sameJson } from "../../base/json/canonical.ts";
import { AnyObject, Closed, MapOf, Name, Nullable, Timestamp } from "../../base/json/shape.ts";
import { type JsonObject, pointerTo, writeJson } from "../../base/json/value.ts";
import { Action } from "../../policy/input.ts";

/** As `user_id`, every end user with no record of their own. As `target`, any target or none. */
export const ANY = "*";

export const Configuration = Closed({ actions: MapOf(Action, { propertyNames: Name(), maxProperties: 1000 }) });
export type Configuration = Static<typeof Configuration>;

export const ContextSchema = Closed({
  version: Type.Optional(Type.String()),
  fields: MapOf(
    Closed({ values: Type.Optional(Type.Array(Type.Unknown())), required: Type.Optional(Type.Boolean()) }),
    {
      default: {},
    },
  ),
});
export type ContextSchema = Static<typeof ContextSchema>;

export const PolicyScopeFields = Closed({
  collection_id: Type.Optional(Name({ description: "Default: the tenant's default collection." })),
  user_id: Type.Optional(Name({ description: 'The end user. `"*"` is every one with no record of their own.' })),
});
export type PolicyScopeFields = Static<typeof PolicyScopeFields>;

export const PolicySetup = Closed({
  ...PolicyScopeFields.properties,
  context_schema: Type.Optional(ContextSchema),
  configuration: Configuration,
});
export type PolicySetup = Static<typeof PolicySetup>;

export const PolicyChange = Closed({ ...PolicySetup.properties, expected_revision: Type.Integer({ minimum: 0 }) });
export type PolicyChange = Static<typeof PolicyChange>;

export const Policy = Closed({
  policy_key: Type.String(),
  collection_id: Type.String(),
  user_id: Nullable(Type.String()),
  revision: Type.Integer(),
  context_schema: Nullable(ContextSchema),
  configuration: Configuration,
  updated_at: Timestamp(),
});
export type Policy = Static<typeof Policy>;

export const Context = AnyObject({ default: {} });

export interface PolicyAddress {
  tenant: string;
  collection_id: string;
  user_id: string | null;
  policy_key: string;
}

export interface PolicyRecord extends Policy {
  epochs: Record<string, string>;
}

export function actionOf(record: PolicyRecord, key: string): Action | undefined {
  return Object.hasOwn(record.configuration.actions, key) ? record.configuration.actions[key] : undefined;
}

/** As much of a record as the judge reads, for the commands that have no store. */
export const recordWith = (action_key: string, action: Action): PolicyRecord =>
  ({ context_schema: null, configuration: { actions: { [action_key]: action } } }) as PolicyRecord;

/** An action keeps its evidence only while it still means the same: the same target, through the same tools. */
export function keepsEvidence(before: Action, after: Action): boolean {
  const meaning = ({ target, tools }: Action): unknown => [target, tools ? [...new Set(tools)].sort() : null];
  return sameJson(meaning(before), meaning(after));
}

/** Equal for exactly the decisions that are evidence for one another. */
export function evidenceKey(record: PolicyRecord, actionKey: string, context: JsonObject): string {
  return digestOf(`${record.epochs[actionKey]}${canonicalJson(context)}`);
}

export function contextIssues(schema: ContextSchema | null, context: JsonObject): ValidationIssue[] {
  if (schema === null) return [];
  const issues: ValidationIssue[] = [];
  const issue = (name: string, message: string): number =>
    issues.push({ pointer: pointerTo("context", name), message });
  for (const [name, { values, required }] of Object.entries(schema.fields)) {
    if (!Object.hasOwn(context, name)) {
      if (required) issue(name, "is required by the policy");
    } else if (values && !values.some((value) => sameJson(value, context[name]))) {
      issue(name, `must be one of ${writeJson(values)}`);
    }
  }
  for (const name of Object.keys(context)) {
    if (!Object.hasOwn(schema.fields, name)) issue(name, "is not in the policy's context schema");
  }
  return issues;
}
