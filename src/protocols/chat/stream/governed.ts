// A governed stream: text leaves live, and calls and finish reasons only as judged.

import { indexOr, isEmpty, listOf } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import { sseEvent } from "../../../base/sse.ts";
import { visibleText } from "../content.ts";
import { tokensIn, withoutTokens } from "../tokens.ts";
import type { Assembly } from "./assembly.ts";
import type { ChunkFilter } from "./chunk.ts";
import { type Chunk, callDelta, carriesCall, chunkEvent, chunkOf, deltaOf } from "./chunk.ts";
import { keepLatest, mergeField } from "./merge.ts";

const TEXT_FIELDS = ["content", "refusal", "reasoning", "reasoning_content"];

/** Whether the tokens beside a delta are those of its own text. Ids cannot be read, but can be counted. */
function spellsItsText(choice: JsonObject, { logprobs, text, token_ids, ...others }: JsonObject = {}): boolean {
  const said = TEXT_FIELDS.map((field) => visibleText(deltaOf(choice)[field])).join("");
  if (said === "" || choice.finish_reason || Object.keys(others).length > 0) return false;
  const entries = isObject(logprobs) ? Object.values(logprobs).flatMap(listOf) : [logprobs];
  const spelt = entries.map((entry) => visibleText(isObject(entry) ? entry.token : entry)).join("");
  return (
    said.includes(spelt) && said.includes(visibleText(text)) && listOf(token_ids).length <= Buffer.byteLength(said)
  );
}

/** Keeps back logprobs, token ids and raw text that may spell a call, since they would show it before its verdict. */
export class TokenScreen {
  /** By choice. Once some are kept back, so are all that follow, which keeps their order. */
  readonly #kept = new Map<number, JsonObject>();
  readonly #calling = new Set<number>();

  /** The chunk as it may leave now. */
  screen(chunk: Chunk): Chunk {
    const choices = chunk.choices.map((choice, position) => this.#screened(choice, indexOr(choice.index, position)));
    if (!tokensIn(chunk.value) && choices.every((choice, at) => choice === chunk.choices[at])) return chunk;
    const value = { ...withoutTokens(chunk.value), choices };
    return chunkOf(value, writeJson(value));
  }

  /** What was kept back from a choice that has ended, if it made no call after all. */
  released(index: number): JsonObject | undefined {
    return this.#calling.has(index) ? undefined : this.#kept.get(index);
  }

  #screened(choice: JsonObject, index: number): JsonObject {
    if (carriesCall(choice)) this.#calling.add(index);
    const tokens = tokensIn(choice);
    if (!tokens && !tokensIn(deltaOf(choice))) return choice;
    if (!this.#calling.has(index) && !this.#kept.has(index) && spellsItsText(choice, tokens)) return choice;
    const kept = this.#kept.get(index) ?? {};
    for (const key in tokens) mergeField(kept, key, tokens[key]);
    this.#kept.set(index, kept);
    return { ...withoutTokens(choice), delta: withoutTokens(deltaOf(choice)) };
  }
}

/** The part of the judged content that the reader does not have: a notice, in place of blank text or after it. */
function unsent(sent: unknown, judged: unknown): string {
  const [before, now] = [visibleText(sent), visibleText(judged)];
  return now.startsWith(before) ? now.slice(before.length) : now;
}

export class GovernedFilter implements ChunkFilter {
  readonly owes = false;
  readonly #assembly: Assembly;
  /** Top-level fields of the chunks that were taken apart, such as usage. */
  readonly #fields: JsonObject = {};
  /** By choice, the fields that came beside its finish reason. */
  readonly #finishes = new Map<number, JsonObject>();
  readonly #withRole = new Set<number>();
  readonly #tokens = new TokenScreen();
  #after = "";

  constructor(assembly: Assembly) {
    this.#assembly = assembly;
  }

  pass(given: Chunk): string {
    const chunk = this.#tokens.screen(given);
    if (chunk.finishes || chunk.choices.some(carriesCall)) return this.#takeApart(chunk);
    if (this.#finishes.size > 0 && !chunk.speaks && this.#assembly.allFinished) {
      this.#after += sseEvent(chunk.text);
      return "";
    }
    chunk.choices.forEach((choice, position) => {
      if (deltaOf(choice).role) this.#withRole.add(indexOr(choice.index, position));
    });
    return sseEvent(chunk.text);
  }

  flush(): string {
    return "";
  }

  tail(extras: JsonObject, completion?: JsonObject): string {
    const { header } = this.#assembly;
    const choices = listOf((completion ?? this.#assembly.completion()).choices).filter(isObject);
    let text = "";
    choices.forEach((choice, position) => {
      const index = indexOr(choice.index, position);
      const message = completion && isObject(choice.message) ? choice.message : {};
      const content = unsent(this.#assembly.contentOf(index), message.content);
      const delta = {
        ...(!this.#withRole.has(index) && { role: "assistant" }),
        ...(content && { content }),
        ...callDelta(message),
      };
      if (Object.keys(delta).length > 0) text += chunkEvent(header, [{ index, delta, finish_reason: null }]);
      const beside = { ...this.#finishes.get(index), ...this.#tokens.released(index) };
      const finish = { ...beside, index, delta: {}, finish_reason: choice.finish_reason ?? null };
      const last = position === choices.length - 1;
      text += last ? chunkEvent({ ...this.#fields, ...header }, [finish], extras) : chunkEvent(header, [finish]);
    });
    return text + this.#after;
  }

  #takeApart({ value, choices }: Chunk): string {
    keepLatest(this.#fields, value, "choices");
    const live: JsonObject[] = [];
    choices.forEach((choice, position) => {
      const index = indexOr(choice.index, position);
      const { tool_calls: _calls, function_call: _legacy, ...delta } = deltaOf(choice);
      if (delta.role && this.#withRole.has(index)) delete delta.role;
      if (delta.role) this.#withRole.add(index);
      if (choice.finish_reason) this.#finishes.set(index, { ...this.#finishes.get(index), ...choice });
      if (Object.values(delta).every(isEmpty)) return;
      live.push({ ...(!choice.finish_reason && choice), index, delta, finish_reason: null });
    });
    return live.length > 0 ? chunkEvent(this.#assembly.header, live) : "";
  }
}
