// A governed stream. Text and hosted tools leave live, and reasoning as soon as it is known to lead to one of them.
// None of the provider's events about a call ever leaves: those of the calls that are let out are written anew.

import { sameJson } from "../../../base/json/canonical.ts";
import { isEmpty } from "../../../base/json/lenient.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import type { ModelReply, StreamGate, StreamOptions } from "../../../base/protocol.ts";
import { eventText } from "../../../base/sse.ts";
import { ambiguous } from "../../hidden-calls.ts";
import { CallReader, checkPart, checkSpeaker, itemsOf } from "../calls.ts";
import { isInert, isReasoning } from "../items.ts";
import { checkSnapshot, withoutRawOutput } from "../reply.ts";
import { isTerminal, itemEvents, openingEvent, type ResponseEvent, STREAMED_ARGUMENTS, writeEvent } from "./events.ts";
import { type StreamedItem, StreamedOutput } from "./output.ts";
import { assembled, finalResponse, hasWords, type ReadEvent, readEvent } from "./source.ts";

const ITEM_EVENT = /^response\.output_item\.(added|done)$/;
const TEXT_EVENT = /^response\.(output_text|refusal)\./;
const REASONING_EVENT = /^response\.reasoning/;
const CALL_EVENT = /call|tool|approval|argument|input|output_item/i;
/** All that an ordinary delta has, which spares searching it. */
const DELTA_KEYS = new Set(["type", "sequence_number", "item_id", "output_index", "content_index", "summary_index"]);

function isPlainDelta(value: JsonObject): boolean {
  for (const key in value) {
    const member = value[key];
    const isPlain = typeof member !== "object" && (key === "delta" || key === "obfuscation" || DELTA_KEYS.has(key));
    if (!isPlain && !isEmpty(member)) return false;
  }
  return true;
}

export class GovernedResponseGate implements StreamGate {
  readonly owes = false;
  readonly relaysCalls = false;
  hasText = false;
  readonly #read: StreamOptions["read"];
  readonly #reader: CallReader;
  readonly #output = new StreamedOutput();
  /** Reasoning with nothing after it yet. */
  #undecided: StreamedItem[] = [];
  #nextIndex = 0;
  #nextSequence: number | undefined;
  #created = false;
  #last: ReadEvent | undefined;

  constructor({ read, request = {}, allowsHosted }: StreamOptions) {
    this.#read = read;
    this.#reader = new CallReader(request, allowsHosted);
  }

  get done(): boolean {
    return this.#last !== undefined;
  }

  pass(message: { event?: string | undefined; data: string }): string {
    const event = readEvent(message, this.#read);
    if (!event || event.type === "") return "";
    if (event.document.duplicates.length > 0) throw ambiguous("a repeated key");
    const { type, value } = event;
    if (ITEM_EVENT.test(type)) return this.#passItem(event);
    if (value.response != null) return this.#passSnapshot(event);
    if (value.item != null || (value.output != null && value.output_index == null)) return "";
    const { item_id, output_index } = value;
    if (item_id != null || output_index != null)
      return this.#passPiece(event, this.#output.find(item_id, output_index));
    if (TEXT_EVENT.test(type)) return this.#passPiece(event, this.#output.openMessage);
    if (CALL_EVENT.test(type)) return "";
    checkPart(value, []);
    return this.#write(value, type, event.text);
  }

  flush(): string {
    return "";
  }

  end(): ModelReply {
    const response = finalResponse(this.#last);
    const entries = this.#output.finish(itemsOf(response), (item) => this.#reader.isCall(item));
    const status = this.#last?.type === "response.incomplete" ? "incomplete" : (response.status ?? "completed");
    return assembled({ ...response, status, output: entries.map(({ item }) => item) });
  }

  tail(fields: JsonObject, governed?: JsonObject): string {
    const sent = this.#output.entries.filter(({ index }) => index !== undefined);
    const response = governed ?? {
      ...withoutRawOutput(finalResponse(this.#last)),
      output: sent.map(({ item }) => item),
    };
    const unused = new Set(this.#output.entries.filter(({ isCall }) => !isCall));
    const items = itemsOf(response);
    const entries = items.map((item) => {
      for (const entry of unused) {
        if ((entry.item === item || sameJson(entry.item, item)) && unused.delete(entry)) return entry;
      }
      return undefined;
    });
    // It may be written again for another state of the holds, so the gate stays as it is.
    const events = this.#created || this.#nextIndex > 0 ? [] : [openingEvent(response)];
    let output_index = this.#nextIndex;
    for (const [at, item] of items.entries()) {
      const { index, kept = [] } = entries[at] ?? {};
      // Reasoning that only the snapshot told of cannot be streamed after the item that follows it.
      if (index !== undefined || (isReasoning(item) && entries[at + 1]?.index !== undefined)) continue;
      const isWhole =
        kept[0]?.type === "response.output_item.added" && kept.at(-1)?.type === "response.output_item.done";
      for (const event of isWhole ? kept : itemEvents(item, output_index)) events.push({ ...event, output_index });
      output_index++;
    }
    const { type, value } = this.#last as ReadEvent;
    events.push({ ...value, type, response: { ...response, ...fields } });
    return events
      .map((event, at) => writeEvent({ ...event, sequence_number: (this.#nextSequence ?? 0) + at }))
      .join("");
  }

  /** A snapshot replaces all that a client has, so an early one leaves empty, and only before the first item. */
  #passSnapshot(event: ReadEvent): string {
    const { type, value } = event;
    const { response } = value;
    if (!isObject(response)) throw ambiguous("a response that is not an object");
    checkPart(value, ["response"]);
    checkSnapshot(response);
    if (isTerminal(type)) this.#last = event;
    if (this.#last || this.#nextIndex > 0) return "";
    this.#created = true;
    const bare = withoutRawOutput(response);
    if (bare === response && isEmpty(response.output)) return this.#write(value, type, event.text);
    return this.#write({ ...value, response: { ...bare, output: [] } }, type);
  }

  #passItem(event: ReadEvent): string {
    const { item, output_index } = event.value;
    if (!isObject(item)) throw ambiguous("an item that is not an object");
    checkSpeaker(item);
    const isCall = this.#reader.isCall(item);
    if (!isCall) checkPart(event.value, ["item"]);
    const done = event.type === "response.output_item.done";
    const known = done ? this.#output.continuedBy(item, isCall, output_index) : undefined;
    const entry = known ?? this.#output.add(item, isCall, output_index);
    Object.assign(entry, { item, done });
    return (known ? "" : this.#begin(entry)) + this.#relay(entry, event);
  }

  #passPiece(event: ReadEvent, known: StreamedItem | undefined): string {
    const { type, value } = event;
    let entry = known;
    if (entry?.isCall) {
      const [stem, field = ""] = STREAMED_ARGUMENTS.get(entry.item.type) ?? [];
      if (type === `${stem}.delta` && typeof value.delta === "string") entry.text += value.delta;
      if (type === `${stem}.done` && typeof value[field] === "string") entry.text = value[field];
      return "";
    }
    const isHostedRun = entry !== undefined && !isInert(entry.item) && type.startsWith(`response.${entry.item.type}`);
    if (!isHostedRun && CALL_EVENT.test(type)) return "";
    if (!isPlainDelta(value)) checkPart(value, isHostedRun ? ["type", "arguments"] : ["logprobs"]);
    let text = "";
    if (!entry) {
      const item = TEXT_EVENT.test(type) ? { type: "message", role: "assistant" } : { type: "reasoning", summary: [] };
      if (item.type === "reasoning" && !REASONING_EVENT.test(type)) return "";
      entry = this.#output.add({ id: value.item_id, ...item }, false, value.output_index);
      text = this.#begin(entry);
    }
    if (type === "response.output_text.delta" && typeof value.delta === "string") entry.text += value.delta;
    this.hasText ||= hasWords(event);
    return text + this.#relay(entry, event);
  }

  /** A new item settles whether the reasoning before it leaves now, or waits with a call. */
  #begin(entry: StreamedItem): string {
    if (isReasoning(entry.item)) {
      this.#undecided.push(entry);
      return "";
    }
    const reasoning = this.#undecided;
    this.#undecided = [];
    return entry.isCall ? "" : [...reasoning, entry].map((each) => this.#open(each)).join("");
  }

  #open(entry: StreamedItem): string {
    const output_index = this.#nextIndex++;
    entry.index = output_index;
    return entry.kept
      .splice(0)
      .map((event) => this.#write({ ...event, output_index }))
      .join("");
  }

  #relay(entry: StreamedItem, { type, value, text }: ReadEvent): string {
    if (entry.isCall) return "";
    if (entry.index === value.output_index && entry.index !== undefined) return this.#write(value, type, text);
    if (entry.index !== undefined) return this.#write({ ...value, output_index: entry.index }, type);
    entry.kept.push({ ...value, type } satisfies ResponseEvent);
    return "";
  }

  /** Numbers the events without gaps. `text` is the event as it came, which serves unless its number changes. */
  #write(value: JsonObject, type = value.type as string, text?: string): string {
    const given = value.sequence_number;
    this.#nextSequence ??= typeof given === "number" ? given : 0;
    const sequence_number = this.#nextSequence++;
    const isUnchanged = text !== undefined && value.type === type && given === sequence_number;
    return eventText(type, isUnchanged ? text : writeJson({ ...value, type, sequence_number }));
  }
}
