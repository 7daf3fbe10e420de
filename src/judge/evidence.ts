// Looks up the policy record and the outcomes behind a binding.

import type { Outcomes } from "../base/verdict.ts";
import type { Governance } from "../contract/governance.ts";
import type { Collections } from "../identity/collections.ts";
import type { Action, InputBinding } from "../policy/input.ts";
import type { Doubt } from "./doubts.ts";
import { NO_OUTCOMES } from "./outcomes/interval.ts";
import type { Policies } from "./outcomes/policies.ts";
import { ANY, actionOf, evidenceKey, type PolicyRecord } from "./outcomes/record.ts";
import type { Tally } from "./outcomes/tally.ts";

export interface FoundEvidence {
  record: PolicyRecord | undefined;
  action: Action | null;
  outcomes: Outcomes;
  evidence_key: string | null;
  /** Why it could not be read. */
  failure?: Doubt;
}

export const NOTHING_FOUND: FoundEvidence = {
  record: undefined,
  action: null,
  outcomes: NO_OUTCOMES,
  evidence_key: null,
};

export interface EvidenceDeps {
  collections: Collections;
  policies: Policies;
  tally: Tally;
}

export interface EvidenceQuery {
  tenant: string;
  collection_id: string;
  user_id: string | null;
  governance: Governance;
  /** Reads the database, not a cache. */
  fresh: boolean;
}

export async function findEvidence(
  deps: EvidenceDeps,
  binding: InputBinding,
  asked: EvidenceQuery,
): Promise<FoundEvidence> {
  const { tenant, governance, fresh } = asked;
  // A profile's caller must not choose the record by which it is judged.
  const pinned = governance.source === "profile";
  const collection_id = pinned
    ? (await deps.collections.get(tenant, governance.collection_id)).id
    : asked.collection_id;
  const address = { tenant, collection_id, user_id: pinned ? ANY : asked.user_id, policy_key: binding.policy_key };
  const record = await deps.policies.applying(address, fresh);
  const action = record && actionOf(record, binding.action_key);
  if (!record || !action) return { ...NOTHING_FOUND, record };
  const evidence_key = evidenceKey(record, binding.action_key, binding.context);
  return { record, action, outcomes: await deps.tally.of(evidence_key, fresh), evidence_key };
}
