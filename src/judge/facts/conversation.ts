// The facts that rules may draw from a conversation, each computed once and only when wanted.

import type { Limits } from "../../config/limits.ts";
import { CountersignError } from "../../errors.ts";
import { isObject, type JsonObject, writeJson } from "../../json/value.ts";
import type { FactName, Facts } from "../../policy/input.ts";
import type { CallText } from "../../receipts/digests.ts";
import { type History, historyOf } from "./history.ts";
import { budgetOf, parsedOrText, resultOf, textOf } from "./messages.ts";
import { Origins } from "./origins.ts";

export interface Transcript {
  /** As the caller sent them, without the memories that the gateway adds. */
  messages: unknown[];
  memories: string[];
}

export class Conversation {
  readonly #transcript: Transcript;
  readonly #limits: Limits;
  #lastUserMessage: string | undefined;
  #history: { entries: History; bytes: number } | undefined;
  #origins: Origins | undefined;
  /** Those that the history has parsed. */
  readonly #results = new Map<JsonObject, unknown>();

  constructor(transcript: Transcript, limits: Limits) {
    this.#transcript = transcript;
    this.#limits = limits;
  }

  /** Empty when the user has said nothing. */
  lastUserMessage(): string {
    this.#lastUserMessage ??= textOf(this.#messages().findLast(({ role }) => role === "user")?.content);
    return this.#lastUserMessage;
  }

  /** Throws `limit_exceeded` when a wanted fact is past a limit. */
  facts(wanted: ReadonlySet<FactName>, args: JsonObject, others: readonly CallText[] = []): Facts {
    const facts: Facts = {};
    if (wanted.has("history")) facts.history = this.#wholeHistory();
    if (wanted.has("last_user_message")) facts.last_user_message = this.lastUserMessage();
    if (wanted.has("origins")) {
      const result = (message: JsonObject): unknown =>
        this.#results.get(message) ?? resultOf(message, budgetOf(this.#limits));
      this.#origins ??= new Origins(this.#messages(), this.#transcript.memories, result);
      facts.origins = this.#origins.of(args);
    }
    if (wanted.has("other_calls")) {
      const budget = budgetOf(this.#limits);
      const parsed = (text: string): unknown => parsedOrText(text, budget);
      facts.other_calls = others.map((call) => ({ name: call.name, arguments: parsed(call.arguments) }));
    }
    return facts;
  }

  #messages(): JsonObject[] {
    return this.#transcript.messages.filter(isObject);
  }

  #wholeHistory(): History {
    if (!this.#history) {
      const entries = historyOf(this.#messages(), this.#limits, this.#results);
      this.#history = { entries, bytes: Buffer.byteLength(writeJson(entries)) };
    }
    const { entries, bytes } = this.#history;
    const limit = this.#limits.history_bytes;
    if (bytes <= limit) return entries;
    throw new CountersignError(
      "limit_exceeded",
      `The earlier calls and their results take ${bytes} bytes, over the limit of ${limit} (limits.history_bytes).`,
    );
  }
}
