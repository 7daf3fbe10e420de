// The facts that rules may draw from a conversation, each computed once and only when wanted.

import type { CallText } from "../../base/calls.ts";
import { CountersignError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json/value.ts";
import type { Limits } from "../../base/settings/limits.ts";
import type { Markers } from "../../base/settings/profiles.ts";
import type { ResultTurn, Transcript } from "../../base/transcript.ts";
import type { FactName, Facts, Source } from "../../policy/input.ts";
import { EmbeddedJson, type History, historyOf } from "./history.ts";
import { applyMarkers, lastUserText, splitterOf } from "./markers.ts";
import { Origins } from "./origins.ts";
import { Sources, type TracedValue, type Trust } from "./sources.ts";

export interface ConversationSource {
  /** Reads what the caller sent, without the memories that the gateway adds. It is called once at most. */
  transcript(): Transcript;
  memories: string[];
  /** The profile's. */
  markers?: Markers | undefined;
}

const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
const unescaped = (json: string): string => json.replace(ESCAPE, (written) => JSON.parse(`"${written}"`));

export class Conversation {
  readonly #source: ConversationSource;
  readonly #limits: Limits;
  #asSent: Transcript | undefined;
  #marked: Transcript | undefined;
  #lastUserMessage: string | undefined;
  #history: History | undefined;
  #origins: Origins | undefined;
  #sources: Sources | undefined;

  constructor(source: ConversationSource, limits: Limits) {
    this.#source = source;
    this.#limits = limits;
  }

  lastUserMessage(): string {
    this.#lastUserMessage ??= lastUserText(this.#read(), this.#source.markers);
    return this.#lastUserMessage;
  }

  /** Throws `limit_exceeded` when the other calls are wanted and are past a limit. */
  facts(wanted: ReadonlySet<FactName>, args: JsonObject, others: readonly CallText[] = []): Facts {
    const facts: Facts = {};
    if (wanted.has("history") || wanted.has("history_gap")) {
      this.#history ??= historyOf(this.#transcript, this.#limits);
      facts.history = this.#history.entries;
      if (this.#history.gap !== undefined) facts.history_gap = this.#history.gap;
    }
    if (wanted.has("last_user_message")) facts.last_user_message = this.lastUserMessage();
    if (wanted.has("origins")) {
      this.#origins ??= new Origins(this.#transcript.turns, this.#source.memories, (turn) => this.#searchable(turn));
      facts.origins = this.#origins.of(args);
    }
    if (wanted.has("other_calls")) {
      const json = new EmbeddedJson(this.#limits);
      facts.other_calls = others.map((call) => ({ name: call.name, arguments: json.parse(call.arguments) }));
      if (json.excess) throw new CountersignError("limit_exceeded", `The other calls have ${json.excess}.`);
    }
    return facts;
  }

  /** Throws `limit_exceeded`. */
  sources(values: TracedValue[], trust: Trust): Source[] {
    if (values.length === 0) return [];
    const { turns } = this.#read();
    this.#sources ??= new Sources(turns, this.#source.memories, {
      split: splitterOf(turns, this.#source.markers),
      parse: (content) => this.#parse(content),
    });
    return this.#sources.of(values, trust);
  }

  #read(): Transcript {
    this.#asSent ??= this.#source.transcript();
    return this.#asSent;
  }

  get #transcript(): Transcript {
    this.#marked ??= applyMarkers(this.#read(), this.#source.markers);
    return this.#marked;
  }

  #searchable(turn: ResultTurn): unknown {
    const parsed = this.#history?.results.get(turn);
    return parsed !== undefined && parsed !== turn.content ? parsed : this.#parse(turn.content);
  }

  /** JSON that is past a limit is searched as text, with its escapes decoded. */
  #parse(content: unknown): unknown {
    const json = new EmbeddedJson(this.#limits);
    const value = json.parse(content);
    return json.excess ? unescaped(value as string) : value;
  }
}
