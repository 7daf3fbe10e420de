// Compares declared records with a gateway's, and makes the changes.

import { type GatewayClient, pathOf } from "../../../api/client.ts";
import { CountersignError } from "../../../base/errors.ts";
import type { Policy } from "../../../judge/outcomes/record.ts";
import { type Difference, differenceOf } from "./difference.ts";
import type { DeclaredRecord } from "./file.ts";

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
