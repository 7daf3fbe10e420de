// `countersign apply`: compares a file of policy records with a gateway's, and makes the changes.

import { type Static, Type } from "@sinclair/typebox";
import { type GatewayClient, pathOf } from "../../api/client.ts";
import { CountersignError } from "../../base/errors.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { Closed, Name, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject, own, pointerTo, writeJson } from "../../base/json/value.ts";
import { invalidFile, readUserFile } from "../../base/settings/file.ts";
import { visible } from "../../base/text.ts";
import { keepsEvidence, type Policy, PolicySetup } from "../../judge/outcomes/record.ts";
import { printJson } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

function describeField({ path, from, to }: FieldChange): string {
  const name = path.join(".");
  if (from === undefined) return `+ ${name}: ${writeJson(to)}`;
  return to === undefined ? `- ${name}: ${writeJson(from)}` : `~ ${name}: ${writeJson(from)} -> ${writeJson(to)}`;
}

function describeStep({ change, declared, stored, fields, resets_evidence }: PlannedChange): string {
  const { policy_key, collection_id, user_id, context_schema } = declared;
  const scope = [collection_id && `collection ${collection_id}`, user_id && `user ${user_id}`].filter(Boolean);
  const lines = [
    ...fields.map(describeField),
    ...resets_evidence.map((action) => `! resets the evidence of ${action}: its outcomes so far stop counting`),
    ...(stored?.context_schema && !context_schema ? ["! keeps a context_schema that the file does not have"] : []),
  ];
  const title = `${change === "none" ? "unchanged" : change} ${policy_key}${scope.length > 0 ? ` (${scope.join(", ")})` : ""}`;
  return [title, ...lines].map(visible).join("\n  ");
}

export async function apply(file: string, options: RemoteOptions & { dryRun?: boolean }): Promise<void> {
  const records = readPolicyFile(file);
  const client = await connect(options);
  const steps = await planRecords(client, records);
  for (const step of steps) {
    if (!options.dryRun) await takeStep(client, step);
    // Each after it is done, so that a failure leaves a true account.
    if (!options.json) console.log(describeStep(step));
  }
  if (options.json) {
    const policies = steps.map(({ declared: { policy_key, collection_id, user_id }, stored, ...difference }) => {
      return { policy_key, collection_id, user_id, ...difference };
    });
    return printJson({ applied: !options.dryRun, policies });
  }
  const [made, changed, same] = ["create", "update", "none"].map(
    (kind) => steps.filter(({ change }) => change === kind).length,
  );
  if (options.dryRun) console.log(`\nDry run: ${made} to create, ${changed} to update, ${same} unchanged.`);
  else console.log(`\n${made} created, ${changed} updated, ${same} unchanged.`);
}

const DeclaredRecord = Closed({
  policy_key: Name({ not: { enum: [".", ".."] }, expected: "a name of 1 to 256 characters, other than . and .." }),
  ...PolicySetup.properties,
});
export type DeclaredRecord = Static<typeof DeclaredRecord>;

export const PolicyFile = Closed({ policies: Type.Array(DeclaredRecord) });

export function readPolicyFile(path: string): DeclaredRecord[] {
  const { value, locate } = readUserFile(path);
  const checked = shapeReader(PolicyFile).check(value);
  if (!checked.ok) throw invalidFile(checked.issues, locate);
  const seen = new Set<string>();
  const issues = checked.value.policies.flatMap(({ policy_key, collection_id, user_id }, at) =>
    seen.size === seen.add(JSON.stringify([policy_key, collection_id, user_id])).size
      ? { pointer: pointerTo("policies", at), message: "has the key and scope of an earlier record; keep one" }
      : [],
  );
  if (issues.length > 0) throw invalidFile(issues, locate);
  return checked.value.policies;
}

/** A side on which the field is absent is left out. */
export interface FieldChange {
  path: string[];
  from?: unknown;
  to?: unknown;
}

export interface Difference {
  change: "create" | "update" | "none";
  fields: FieldChange[];
  /** Actions whose outcomes so far stop counting. */
  resets_evidence: string[];
}

function changesIn(from: unknown, to: unknown, path: string[]): FieldChange[] {
  if (from !== undefined && to !== undefined && sameJson(from, to)) return [];
  const [before, after] = [from, to].map((side) => (side === undefined ? {} : side));
  const keys = isObject(before) && isObject(after) ? Object.keys({ ...before, ...after }) : [];
  if (keys.length === 0) return [{ path, from, to }];
  return keys.flatMap((key) =>
    changesIn(own(before as JsonObject, key), own(after as JsonObject, key), [...path, key]),
  );
}

/** A record that declares no context schema keeps the one it has, as over HTTP. */
function differenceOf(stored: Policy | undefined, { configuration, context_schema }: DeclaredRecord): Difference {
  const actions = stored?.configuration.actions ?? {};
  const fields = [
    ...changesIn(actions, configuration.actions, ["actions"]),
    ...(context_schema ? changesIn(stored?.context_schema ?? undefined, context_schema, ["context_schema"]) : []),
  ];
  const resets = Object.entries(actions).filter(([key, before]) => {
    const after = own(configuration.actions, key);
    return !after || !keepsEvidence(before, after);
  });
  const change = !stored ? "create" : fields.length > 0 ? "update" : "none";
  return { change, fields, resets_evidence: resets.map(([key]) => key) };
}

export interface PlannedChange extends Difference {
  declared: DeclaredRecord;
  stored: Policy | undefined;
}

const recordPath = (key: string): string => `/v1/learning/policies/${encodeURIComponent(key)}`;

/** Reads only. */
export async function planRecords(client: GatewayClient, records: DeclaredRecord[]): Promise<PlannedChange[]> {
  const steps: PlannedChange[] = [];
  for (const declared of records) {
    const { policy_key, collection_id, user_id } = declared;
    const stored = await client.get<Policy>(recordPath(policy_key), { collection_id, user_id }).catch((error) => {
      if (error instanceof CountersignError && error.code === "not_found") return undefined;
      throw error;
    });
    steps.push({ declared, stored, ...differenceOf(stored, declared) });
  }
  // A missing collection gives the same 404 as a missing record.
  for (const id of new Set(steps.map(({ declared, stored }) => (stored ? undefined : declared.collection_id)))) {
    if (id !== undefined) await client.get(pathOf("collections", id));
  }
  return steps;
}

/** Fails, and overwrites nothing, if the record has changed since it was read. */
export async function takeStep(client: GatewayClient, { change, declared, stored }: PlannedChange): Promise<void> {
  const { policy_key, ...setup } = declared;
  if (change === "create") await client.post(`${recordPath(policy_key)}/setup`, setup);
  if (change !== "update") return;
  const body = { ...setup, expected_revision: stored?.revision };
  await client.send("PUT", `${recordPath(policy_key)}/configuration`, { body });
}
