// The memory stage: what enters the prompt, what the reply says of it, and what is kept of the turn.

import { newId } from "../base/ids.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { MemoryAdapter, ModelRequest } from "../base/protocol.ts";
import type { Markers } from "../base/settings/profiles.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { turnRow } from "../memory/history.ts";
import { jobRow } from "../memory/learning/jobs.ts";
import { learnableTurn } from "../memory/learning/turn.ts";
import type { MemoryScope } from "../memory/memory.ts";
import type { MemoryContext } from "../memory/recall/context.ts";
import type { Grounding } from "../memory/search/ground.ts";
import { MAX_CONTENT } from "../memory/shapes.ts";
import type { Row } from "../store/insert.ts";
import type { RequestScope } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import type { Erasable } from "./idempotency.ts";

interface RecallRequest {
  scope: RequestScope;
  request: ModelRequest;
  body: JsonObject;
  markers: Markers | undefined;
}

export interface Recalled {
  /** The request's fields that now carry the recalled text. */
  replaced: JsonObject;
  /** The texts that entered the prompt. */
  memories: string[];
  erasable: Erasable;
  /** A `retry` adds only its own words to what an earlier attempt has kept. */
  finish(reply: JsonObject, retry: boolean): Remembered;
}

interface Remembered {
  memory: { context: MemoryContext; grounding: Grounding };
  /** They commit with the receipts. */
  rows: Row[];
  committed?(): void;
}

/** For a stored reply that quotes no memory, but must still go if its end user is erased while it is being made. */
export function erasableOf({ memory }: PipelineDeps, scope: RequestScope): Erasable {
  const began = new Date();
  return { memory_ids: [], review: (key) => memory.erasures.reviewReply(scope, began, key, []) };
}

export async function recall(
  { memory, settings }: PipelineDeps,
  adapter: MemoryAdapter,
  { scope, request, body, markers }: RecallRequest,
): Promise<Recalled> {
  const { model, options } = request;
  const { features = {}, session_id = null, run_id = null } = options;
  const { tenant, collection_id, user_id } = scope;
  const memoryScope: MemoryScope = {
    tenant,
    collection_id,
    user_id,
    agent_id: options.agent_id ?? null,
    all: options.scope === "all",
  };
  const occurred_at = new Date();
  const query = adapter.query(body);
  const mode = options.grounding_mode ?? "soft";
  const { prompt, texts, context, grounding } = await memory.recaller.recall(
    memoryScope,
    query,
    mode,
    features,
    options.memory_limit,
  );
  const learns = features.memory !== false && !memoryScope.all && (features.learning ?? user_id !== null);
  // What the user wrote in the last message, without a summary or tool output that the client put there.
  const last = { transcript: () => adapter.lastMessage(body), memories: [], markers };
  const said = learns ? new Conversation(last, settings.limits).lastUserMessage() : "";
  // Facts that are learned with no `user_id` reach everyone, so a request that says whose they are may not be.
  const owned = user_id !== null || (settings.memory.learn_without_user_id && request.endUsers.length === 0);
  const turn = said
    ? learnableTurn(said.slice(0, MAX_CONTENT).toWellFormed(), adapter.precedingReply(body))
    : undefined;
  const obstacle = !owned ? "no_user_id" : !/\S/.test(said) ? "no_user_text" : undefined;

  const memory_ids = context.retrieval_trace.prompt_used;
  const ofOthers = memoryScope.all ? memory_ids : [];

  const finish = (reply: JsonObject, retry: boolean): Remembered => {
    const remembered: Remembered = { memory: { context, grounding }, rows: [] };
    if (learns && !retry) context.memory_learning = { status: "skipped", reason: obstacle ?? "erased" };
    if (memory.erasures.since(memoryScope, occurred_at)) return remembered;
    const kept =
      session_id === null
        ? undefined
        : turnRow(memoryScope, session_id, adapter.turn(body, reply).slice(retry ? -1 : 0), ofOthers);
    if (kept) remembered.rows.push(kept);
    remembered.committed = () => {
      if (kept) memory.erasures.reviewTurn(memoryScope, occurred_at, kept.values.id as string, ofOthers);
      if (context.memory_learning.job_id) memory.learner.wake();
    };
    if (learns && !turn && !obstacle && !retry) context.memory_learning = { status: "skipped", reason: "trivial" };
    if (turn && !obstacle && !retry) {
      const job_id = newId("job");
      const input = { model, ...turn };
      remembered.rows.push(jobRow(job_id, memoryScope, { session_id, run_id, input, occurred_at }));
      context.memory_learning = { status: "queued", job_id, poll_url: `/v1/memory-jobs/${job_id}` };
    }
    return remembered;
  };
  return {
    replaced: prompt === undefined ? {} : adapter.withPrompt(body, prompt),
    memories: texts,
    erasable: { memory_ids, review: (key) => memory.erasures.reviewReply(memoryScope, occurred_at, key, memory_ids) },
    finish,
  };
}
