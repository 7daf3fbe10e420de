// Keeps back the token fields of a governed stream that may spell out a call. They often come before its first fragment.

import { indexOr, listOf } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import { textOf } from "../content.ts";
import { tokensIn, withoutTokens } from "../tokens.ts";
import { type Chunk, carriesCall, chunkOf, deltaOf } from "./chunk.ts";
import { mergeField } from "./merge.ts";

const TEXT_FIELDS = ["content", "refusal", "reasoning", "reasoning_content"];

/** Whether the tokens beside a delta are those of its own text. Ids cannot be read, but can be counted. */
function spellsItsText(choice: JsonObject, { logprobs, text, token_ids, ...others }: JsonObject = {}): boolean {
  const said = TEXT_FIELDS.map((field) => textOf(deltaOf(choice)[field])).join("");
  if (said === "" || choice.finish_reason || Object.keys(others).length > 0) return false;
  const entries = isObject(logprobs) ? Object.values(logprobs).flatMap(listOf) : [logprobs];
  const spelt = entries.map((entry) => textOf(isObject(entry) ? entry.token : entry)).join("");
  return said.includes(spelt) && said.includes(textOf(text)) && listOf(token_ids).length <= Buffer.byteLength(said);
}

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
