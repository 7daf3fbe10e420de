// Judges calls in the place of held ones: with the hold's caller and conversation, under today's rules, evidence and time.

import type { ToolCall } from "../base/calls.ts";
import { CountersignError } from "../base/errors.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { ProtocolLookup } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { Profile } from "../base/settings/profiles.ts";
import type { Transcript } from "../base/transcript.ts";
import { type Governance, governanceOf } from "../contract/governance.ts";
import { profileOf } from "../identity/caller.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { InputSizeLimit } from "../judge/input-size.ts";
import type { Judge } from "../judge/judge.ts";
import type { Judgement } from "../judge/judgement.ts";
import type { Db } from "../store/database.ts";
import { firstIdOf, latestEdits, type StoredHold } from "./rows.ts";
import { inSnapshotsTurn, type RequestSnapshot, readSnapshots } from "./snapshot.ts";

export interface RejudgeDeps {
  db: Db;
  judge: Judge;
  protocolOf: ProtocolLookup;
  settings: { profiles: Record<string, Profile>; limits: Limits };
}

export interface Rejudged {
  judgement: Judgement;
  /** What the model sent beside its calls. */
  reasoning: JsonObject;
}

function governanceToday({ settings }: RejudgeDeps, { caller, bindings }: RequestSnapshot): Governance {
  const profile = profileOf(settings.profiles, caller.profile);
  // A request's own bindings count only for as long as its key's profile, if it has one, just observes.
  if (bindings && (!profile || profile.mode === "observe")) return { ...governanceOf(undefined, undefined), bindings };
  return governanceOf(profile, undefined);
}

type Asked = { hold: StoredHold; id: string; call: ToolCall }[];

/**
 * Call it outside a transaction, since rules may take their whole time budget. `id` is for the judgement's entry.
 * `present` takes the place of the conversation that the holds stored.
 */
export function judgeAgain(deps: RejudgeDeps, asked: Asked, present?: Transcript): Promise<Rejudged[]> {
  const caseIds = asked.map(({ hold }) => hold.case_id);
  return inSnapshotsTurn(deps.db, asked[0]?.hold.tenant ?? "", caseIds, () =>
    judgeStored(deps, asked, caseIds, present),
  );
}

async function judgeStored(
  deps: RejudgeDeps,
  asked: Asked,
  caseIds: string[],
  present: Transcript | undefined,
): Promise<Rejudged[]> {
  const { db, judge, protocolOf, settings } = deps;
  const snapshots = await readSnapshots(db, caseIds);
  const hasSiblings = [...snapshots.values()].some(({ calls }) => calls.some(({ length }) => length > 0));
  const edits = hasSiblings ? await latestEdits(db, caseIds) : [];
  const requests = new Map(
    Array.from(snapshots, ([id, stored]) => {
      const protocol = protocolOf(asked.find(({ hold }) => hold.case_id === id)?.hold.call.protocol);
      const governance = governanceToday(deps, stored);
      const { memories } = stored;
      const source = {
        transcript: () => present ?? protocol.transcript(stored),
        memories,
        markers: governance.markers,
      };
      return [id, { stored, governance, conversation: new Conversation(source, settings.limits) }];
    }),
  );
  for (const edit of edits) {
    const { calls, proposals } = snapshots.get(edit.case_id) ?? {};
    const [choice, proposal] = [calls?.[edit.call.choice], proposals?.[firstIdOf(edit)]];
    if (choice?.length && proposal) choice[proposal.position] = edit.call.call;
  }
  const inputLimit = new InputSizeLimit(settings.limits);
  return Promise.all(
    asked.map(async ({ hold, id, call }) => {
      const found = requests.get(hold.case_id);
      const proposal = found?.stored.proposals[firstIdOf(hold)];
      if (!found || !proposal) throw new CountersignError("invalid_state", `Hold ${hold.id} has just finished.`);
      const { stored, governance, conversation } = found;
      const { caller, request } = stored;
      const others = stored.calls[hold.call.choice]?.toSpliced(proposal.position, 1) ?? [];
      const evaluation = { caller, request, conversation, inputLimit, governance, fresh: true };
      const judgement = await judge.judge(evaluation, { id, call, others, ...proposal });
      return { judgement, reasoning: stored.replies[hold.call.choice] ?? {} };
    }),
  );
}
