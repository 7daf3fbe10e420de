// `countersign apply`

import { writeJson } from "../../base/json/value.ts";
import { visible } from "../../base/visible.ts";
import { printJson } from "../json.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import type { FieldChange } from "./apply/difference.ts";
import { readPolicyFile } from "./apply/file.ts";
import { type PlannedChange, planRecords, takeStep } from "./apply/plan.ts";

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
