// Builds the completion that a stream of chunks amounts to.

import { indexOr, isEmpty, isText, listOf } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import { isCutShort } from "../finish.ts";
import { isLegacyCall } from "../hidden-calls.ts";
import { sourcesIn } from "../reply.ts";
import { addToFunction, CallAssembly, type Notes } from "./calls.ts";
import { keepLatest, mergeField } from "./merge.ts";

interface Growing {
  message: JsonObject;
  reason: unknown;
  calls?: CallAssembly;
  legacy?: JsonObject;
}

export class Assembly {
  readonly notes: Notes = new Map();
  readonly #top: JsonObject = {};
  readonly #choices = new Map<number, Growing>();

  /** The fields that open each chunk of this stream. */
  get header(): JsonObject {
    const { id, created, model } = this.#top;
    return { id, object: "chat.completion.chunk", created, model };
  }

  get hasChoices(): boolean {
    return this.#choices.size > 0;
  }

  get allFinished(): boolean {
    return [...this.#choices.values()].every(({ reason }) => isText(reason));
  }

  /** The text of a choice so far, or its parts. */
  contentOf(index: number): unknown {
    return this.#choices.get(index)?.message.content;
  }

  add(chunk: JsonObject, text: string): void {
    keepLatest(this.#top, chunk, "choices");
    listOf(chunk.choices).forEach((choice, position) => {
      if (!isObject(choice)) return;
      const index = indexOr(choice.index, position);
      let growing = this.#choices.get(index);
      if (!growing) {
        growing = { message: { role: "assistant", content: null }, reason: null };
        this.#choices.set(index, growing);
      }
      if (isObject(choice.delta)) addDelta(growing, choice.delta, position, text, this.notes);
      const reason = choice.finish_reason;
      // A report that the generation was cut short outranks any other reason, earlier or later.
      if (reason != null && (!isText(growing.reason) || isCutShort(reason))) growing.reason = reason;
    });
  }

  completion(): JsonObject {
    const choices = [...this.#choices]
      .sort(([a], [b]) => a - b)
      .map(([index, { message, reason, calls, legacy }]) => ({
        index,
        message: { ...message, ...(calls && { tool_calls: calls.finish() }), ...(legacy && { function_call: legacy }) },
        finish_reason: reason,
      }));
    return { ...this.#top, object: "chat.completion", choices };
  }
}

function addDelta(growing: Growing, delta: JsonObject, position: number, text: string, notes: Notes): void {
  for (const key in delta) {
    if (key !== "tool_calls" && key !== "function_call") mergeField(growing.message, key, delta[key]);
  }
  const { tool_calls, function_call } = delta;
  if (isEmpty(tool_calls) && function_call == null) return;
  const sources = sourcesIn(text);
  const pointer = `/choices/${position}/delta`;
  listOf(tool_calls).forEach((fragment, at) => {
    if (!isObject(fragment)) return;
    growing.calls ??= new CallAssembly();
    growing.calls.add(fragment, { pointer: `${pointer}/tool_calls/${at}`, sources, notes });
  });
  if (isObject(function_call) && (growing.legacy || isLegacyCall(function_call))) {
    growing.legacy ??= {};
    addToFunction(growing.legacy, function_call, { pointer: `${pointer}/function_call`, sources, notes });
  }
}
