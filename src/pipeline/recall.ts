// The memory stage: what enters the prompt, what the reply says of it, and what is kept of the turn.

import { newId } from "../base/ids.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { MemorySettings } from "../base/settings/memory.ts";
import type { Markers } from "../base/settings/profiles.ts";
import { Conversation } from "../judge/facts/conversation.ts";
import { turnRow } from "../memory/history.ts";
import { jobRow } from "../memory/learning/jobs.ts";
import type { MemoryScope } from "../memory/memory.ts";
import type { MemoryModule } from "../memory/module.ts";
import type { MemoryContext } from "../memory/recall/context.ts";
import { withPrompt } from "../memory/recall/prompt.ts";
import type { Grounding } from "../memory/search/ground.ts";
import { MAX_CONTENT } from "../memory/shapes.ts";
import type { ChatRequest } from "../protocols/chat/request.ts";
import { readTranscript, textOf } from "../protocols/chat/transcript.ts";
import type { Row } from "../store/insert.ts";
import type { Answer } from "../upstream/answer.ts";
import type { Erasable } from "./idempotency.ts";
import type { RequestScope } from "./scope.ts";

export interface RecallDeps {
  memory: MemoryModule;
  settings: { memory: MemorySettings; limits: Limits };
}

export interface Recalled {
  /** Set when the messages to send are not the caller's own. */
  messages: unknown[] | undefined;
  /** The texts that entered the prompt. */
  memories: string[];
  erasable: Erasable;
  finish(answer: Answer): Remembered;
}

export interface Remembered {
  /** For the top level of the reply. */
  fields: { memory_context: MemoryContext; grounding: Grounding };
  /** They commit with the receipts. */
  rows: Row[];
  committed?(): void;
}

/** Facts that are learned with no `user_id` reach everyone, so a request that says whose they are may not. */
function mayShare(request: JsonObject, settings: MemorySettings): boolean {
  return settings.learn_without_user_id && !request.user && !request.safety_identifier;
}

/** What the user wrote in the last message, without a summary or tool output that the client put there. */
function closingWords(messages: JsonObject[], markers: Markers | undefined, limits: Limits): string {
  const transcript = () => readTranscript(messages.slice(-1));
  return new Conversation({ transcript, memories: [], markers }, limits).lastUserMessage();
}

/** Its words alone. A withheld call must not be readable from the history, and the others have receipts. */
function spokenIn({ completion }: Answer): JsonObject {
  const [choice] = completion.choices as { message?: JsonObject }[];
  return { role: "assistant", content: textOf(choice?.message?.content) || null };
}

export async function recall(
  { memory, settings }: RecallDeps,
  scope: RequestScope,
  request: ChatRequest,
  markers: Markers | undefined,
): Promise<Recalled> {
  const { messages, features = {}, session_id = null, run_id = null, model } = request;
  const { tenant, collection_id, user_id } = scope;
  const reach: MemoryScope = {
    tenant,
    collection_id,
    user_id,
    agent_id: request.agent_id ?? null,
    all: request.scope === "all",
  };
  const occurred_at = new Date();
  const query = textOf(messages.findLast(({ role }) => role === "user")?.content);
  const mode = request.grounding_mode ?? "soft";
  const { prompt, texts, context, grounding } = await memory.recaller.recall(reach, query, mode, features);
  const learns = features.memory !== false && !reach.all && (features.learning ?? user_id !== null);
  const said = learns ? closingWords(messages, markers, settings.limits) : "";
  const owned = user_id !== null || mayShare(request, settings.memory);
  const obstacle = !owned ? "no_user_id" : !/\S/.test(said) ? "no_user_text" : undefined;

  const memory_ids = context.retrieval_trace.prompt_used;
  const ofOthers = reach.all ? memory_ids : [];

  const finish = (answer: Answer): Remembered => {
    const remembered: Remembered = { fields: { memory_context: context, grounding }, rows: [] };
    if (learns) context.memory_learning = { status: "skipped", reason: obstacle ?? "erased" };
    if (memory.erasures.since(reach, occurred_at)) return remembered;
    const kept = session_id === null ? undefined : turnRow(reach, session_id, messages, spokenIn(answer), ofOthers);
    if (kept) remembered.rows.push(kept);
    remembered.committed = () => {
      if (kept) memory.erasures.reviewTurn(reach, occurred_at, kept.values.id as string, ofOthers);
      if (context.memory_learning.job_id) memory.learner.wake();
    };
    if (learns && !obstacle) {
      const job_id = newId("job");
      const input = { model, text: said.slice(0, MAX_CONTENT).toWellFormed() };
      remembered.rows.push(jobRow(job_id, reach, { session_id, run_id, input, occurred_at }));
      context.memory_learning = { status: "queued", job_id, poll_url: `/v1/memory-jobs/${job_id}` };
    }
    return remembered;
  };
  return {
    messages: prompt === undefined ? undefined : withPrompt(messages, prompt),
    memories: texts,
    erasable: { memory_ids, review: (key) => memory.erasures.reviewReply(reach, occurred_at, key, memory_ids) },
    finish,
  };
}
