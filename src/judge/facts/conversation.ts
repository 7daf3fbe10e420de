// The facts that rules may draw from a conversation, each computed once and only when wanted.

import type { CallText } from "../../base/calls.ts";
import { CountersignError } from "../../base/errors.ts";
import type { JsonObject } from "../../base/json/value.ts";
import type { Limits } from "../../base/settings/limits.ts";
import type { Markers } from "../../base/settings/profiles.ts";
import type { Transcript } from "../../base/transcript.ts";
import type { FactName, Facts, Source } from "../../policy/input.ts";
import { EmbeddedJson } from "./embedded-json.ts";
import { type History, type HistoryFields, historyOf } from "./history.ts";
import { applyMarkers, lastUserText, splitterOf } from "./markers.ts";
import { Origins } from "./origins.ts";
import { Sources, type Trace, type TracedValue, type Trust, UNTRACED, type ValuesToTrace } from "./sources.ts";

export interface ConversationSource {
  /** Reads what the caller sent, without the memories that the gateway adds. It is called once at most. */
  transcript(): Transcript;
  memories: string[];
  /** The profile's. */
  markers?: Markers | undefined;
}

/** The history is its JSON text, which is put together from pieces that earlier turns printed. */
export type DrawnFacts = Omit<Facts, "history"> & { history?: string };

const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
const unescaped = (json: string): string => json.replace(ESCAPE, (written) => JSON.parse(`"${written}"`));

export class Conversation {
  readonly #source: ConversationSource;
  readonly #limits: Limits;
  #asSent: Transcript | undefined;
  #marked: Transcript | undefined;
  #lastUserMessage: string | undefined;
  /** By the fields that it has, since a shadow bundle may read others. */
  readonly #histories = new Map<string, History>();
  #origins: Origins | undefined;
  #sources: Sources | undefined;
  /** With a limit of its own, so that what is only recorded changes no verdict. */
  #traces: Sources | undefined;

  constructor(source: ConversationSource, limits: Limits) {
    this.#source = source;
    this.#limits = limits;
  }

  lastUserMessage(): string {
    this.#lastUserMessage ??= lastUserText(this.#read(), this.#source.markers);
    return this.#lastUserMessage;
  }

  /** Throws `limit_exceeded` when the other calls are wanted and are past a limit. */
  facts(wanted: ReadonlySet<FactName>, args: JsonObject, others: readonly CallText[] = []): DrawnFacts {
    const facts: DrawnFacts = {};
    if (wanted.has("history") || wanted.has("history_gap")) {
      const { text, gap } = this.#history({
        arguments: wanted.has("history.arguments"),
        result: wanted.has("history.result"),
      });
      facts.history = text;
      if (gap !== undefined) facts.history_gap = gap;
    }
    if (wanted.has("last_user_message")) facts.last_user_message = this.lastUserMessage();
    if (wanted.has("origins")) {
      this.#origins ??= new Origins(this.#transcript.turns, this.#source.memories, (content) => this.#parse(content));
      facts.origins = this.#origins.of(args);
    }
    if (wanted.has("other_calls")) {
      const json = new EmbeddedJson(this.#limits);
      facts.other_calls = others.map((call) => ({ name: call.name, arguments: json.parse(call.arguments) }));
      if (json.excess) throw new CountersignError("limit_exceeded", `The other calls have ${json.excess}.`);
    }
    return facts;
  }

  /** Throws `limit_exceeded`, unless only the guard reads them. */
  sources({ values, guardOnly }: ValuesToTrace, trust: Trust): Source[] {
    if (!values) return [UNTRACED];
    if (values.length === 0) return [];
    this.#sources ??= this.#newSources();
    try {
      return this.#sources.of(values, trust);
    } catch (error) {
      if (guardOnly && error instanceof CountersignError && error.code === "limit_exceeded") return [UNTRACED];
      throw error;
    }
  }

  /** Throws `limit_exceeded`. */
  traces(values: TracedValue[]): Trace[] {
    this.#traces ??= this.#newSources();
    return this.#traces.traces(values);
  }

  #newSources(): Sources {
    const { turns } = this.#read();
    return new Sources(turns, this.#source.memories, {
      split: splitterOf(turns, this.#source.markers),
      parse: (content) => this.#parse(content),
    });
  }

  #read(): Transcript {
    this.#asSent ??= this.#source.transcript();
    return this.#asSent;
  }

  get #transcript(): Transcript {
    this.#marked ??= applyMarkers(this.#read(), this.#source.markers);
    return this.#marked;
  }

  #history(fields: HistoryFields): History {
    const key = `${fields.arguments} ${fields.result}`;
    const history = this.#histories.get(key) ?? historyOf(this.#transcript, fields, this.#limits);
    this.#histories.set(key, history);
    return history;
  }

  /** JSON that is past a limit is searched as text, with its escapes decoded. */
  #parse(content: unknown): unknown {
    const json = new EmbeddedJson(this.#limits);
    const value = json.parse(content);
    return json.excess ? unescaped(value as string) : value;
  }
}
