// What is stored under an idempotency key while its calls are held: enough to write the reply for any state of the
// holds, without asking the model again.

import { readJson } from "../base/json/read.ts";
import { writeJson } from "../base/json/value.ts";
import type { Governance } from "../contract/governance.ts";
import type { Decided, Holds } from "./outcome.ts";

interface ReplyDraft {
  groups: Decided["groups"];
  /** By the id of each call's judgement. */
  holds: { of: string; id: string; expires_at: string }[];
  /** The route's own part of the reply. */
  content: unknown;
}

export function writeDraft({ groups }: Decided, holds: Holds, content: unknown): string {
  return writeJson({
    // The rules' input is large, and no reply shows it.
    groups: groups.map(({ index, text, reasoning, report, calls }) => ({
      index,
      text,
      reasoning,
      report,
      calls: calls.map(({ judgement }) => ({ judgement: { ...judgement, input: null } })),
    })),
    holds: Array.from(holds, ([of, { id, expires_at }]) => ({ of, id, expires_at: expires_at.toISOString() })),
    content,
  } satisfies ReplyDraft);
}

/** Each hold reads as expired until its state is looked up, which is right for one that retention has erased. */
export function readDraft(text: string, governance: Governance): { decided: Decided; holds: Holds; content: unknown } {
  const { groups, holds, content } = readJson(text).value as ReplyDraft;
  return {
    decided: { governance, groups },
    holds: new Map(
      holds.map(({ of, id, expires_at }) => [of, { id, status: "expired", expires_at: new Date(expires_at) }]),
    ),
    content,
  };
}
