// A governed stream: text leaves live, and calls and the stop reason only as judged. Clients place blocks by `index`,
// so the gate numbers those that it sends, with no gaps.

import { isBlank, listOf } from "../../../base/json/lenient.ts";
import { mayRepeatOutside, objectSources } from "../../../base/json/read.ts";
import { isObject, type JsonObject, writeJson } from "../../../base/json/value.ts";
import type { ModelReply, Payload, StreamGate, StreamOptions } from "../../../base/protocol.ts";
import { ambiguous } from "../../hidden-calls.ts";
import { isCall, isHostedCall, isThinking, parsedInput, wordsIn } from "../blocks.ts";
import { checkBlock, checkMessage, checkPart, speakerCheck } from "../hidden-calls.ts";
import { argumentsOf, UNCLOSED } from "../reply.ts";
import { writeReply } from "../withhold.ts";
import { Envelope } from "./envelope.ts";
import { dataOf, eventsOfBlock, eventText, finishOf, hasNoEvent, hasText, PING, startOf, written } from "./events.ts";

interface Growing {
  block: JsonObject;
  /** The pieces of its input so far. */
  json: string;
  /** Its index in the client's stream. Undefined while it waits for the judge. */
  index: number | undefined;
}

const INSIDE_INPUT = /^\/(content_block|message\/content\/\d+)\/input\//;
const EVENT_TYPE = /^[\w.]+$/;

function grow(growing: Growing, { type, ...piece }: JsonObject): void {
  const { block } = growing;
  if (type === "input_json_delta") {
    const { partial_json = "" } = piece;
    if (typeof partial_json !== "string") throw ambiguous("a piece of input that is not text");
    growing.json += partial_json;
  } else if (type === "text_delta") block.text = joined(block.text, piece.text);
  else if (type === "thinking_delta") block.thinking = joined(block.thinking, piece.thinking);
  else if (type === "signature_delta") block.signature = piece.signature;
  else if (type === "citations_delta") block.citations = [...listOf(block.citations), piece.citation];
  else if (type === "compaction_delta" && block.type === "compaction") growing.block = { ...block, ...piece };
}

const joined = (before: unknown, piece: unknown): string =>
  (typeof before === "string" ? before : "") + (typeof piece === "string" ? piece : "");

export class GovernedGate implements StreamGate {
  readonly owes = false;
  readonly relaysCalls = false;
  hasText = false;
  readonly #read: StreamOptions["read"];
  readonly #checkSpeaker: (block: JsonObject) => void;
  readonly #envelope = new Envelope();
  readonly #blocks = new Set<Growing>();
  /** By the provider's index. */
  readonly #open = new Map<unknown, Growing>();
  /** How many blocks the client has. */
  #sent = 0;
  /** Thinking that follows a call is signed with it, so it waits with the call, and so does all that follows. */
  #waiting: "nothing" | "calls" | "everything" = "nothing";
  /** The client has input of a block that was taken back. LangChain would join it to the next input at that index. */
  #strayInput = false;

  constructor({ read, request = {}, allowsHosted }: StreamOptions) {
    this.#read = read;
    this.#checkSpeaker = speakerCheck(request, allowsHosted);
  }

  get done(): boolean {
    return this.#envelope.done;
  }

  pass({ event: name, data }: { event?: string | undefined; data: string }): string {
    if (name === "ping") return PING;
    if (hasNoEvent(data)) return "";
    const payload = this.#read(data);
    const { value: event, document } = payload;
    const { type } = event;
    if (mayRepeatOutside(INSIDE_INPUT, document.duplicates)) throw ambiguous("a repeated key");
    if (typeof type !== "string" || !EVENT_TYPE.test(type)) throw ambiguous("an event with no type");
    if (type === "ping") return PING;
    if ((type === "message_start") === (this.#envelope.message !== undefined)) throw ambiguous("events out of order");
    switch (type) {
      case "content_block_delta":
        return this.#addDelta(payload, data);
      case "content_block_start":
        return this.#startBlock(payload, data);
      case "content_block_stop":
        return this.#stopBlock(payload, data);
      case "message_start":
        return this.#startMessage(payload, data);
      case "message_delta":
        checkPart(event, ["delta", "usage"]);
        if (checkMessage(event.delta ?? {}).length > 0) throw ambiguous("a block out of place");
        this.#envelope.add(event);
        return "";
      default:
        checkPart(event, []);
        this.#envelope.add(event);
        return this.done ? "" : eventText(type, dataOf(payload, data));
    }
  }

  flush(): string {
    return "";
  }

  end(): ModelReply {
    const open = new Set(this.#open.values());
    const notes = new Map<unknown, string[]>();
    const content = Array.from(this.#blocks, (growing) => {
      const { block, json } = growing;
      if (!isBlank(json)) block.input = isHostedCall(block) ? parsedInput(json) : json;
      if (open.has(growing)) notes.set(block, [UNCLOSED]);
      return block;
    });
    if (this.#strayInput && content.some(isCall)) throw ambiguous("a call after input that was taken back");
    return { ...this.#envelope.reply(content), notes };
  }

  tail(fields: JsonObject, governed: JsonObject = writeReply(this.end().value, [])): string {
    const events: JsonObject[] = [];
    for (const { index } of this.#open.values())
      if (index !== undefined) events.push({ type: "content_block_stop", index });
    // The client has the first of the blocks that are no calls.
    let [skipped, index] = [0, this.#sent];
    for (const block of listOf(governed.content) as JsonObject[]) {
      if (isCall(block) || skipped++ >= this.#sent) events.push(...eventsOfBlock(block, index++));
    }
    return written([...events, { ...finishOf(governed, this.#envelope.finish), ...fields }, { type: "message_stop" }]);
  }

  /** `source` is the text of its input, if it came whole. */
  #add(given: JsonObject, source: () => string | undefined): Growing {
    this.#checkSpeaker(given);
    const block = { ...given };
    const call = isCall(block);
    if (call) block.input = argumentsOf(block.input, source());
    if (this.#waiting === "nothing" && call) this.#waiting = "calls";
    else if (this.#waiting === "calls" && isThinking(block)) this.#waiting = "everything";
    const growing = { block, json: "", index: call || this.#waiting === "everything" ? undefined : this.#sent++ };
    this.#blocks.add(growing);
    return growing;
  }

  /** A call that code made may come whole, in this first event. */
  #startMessage({ value: event }: Payload, data: string): string {
    checkPart(event, ["message"]);
    const blocks = checkMessage(event.message);
    this.#envelope.add(event);
    const sources = blocks.length > 0 ? objectSources(data, "input") : undefined;
    const added = blocks.map((block, at) => this.#add(block, () => sources?.get(`/message/content/${at}/input`)));
    this.hasText ||= !isBlank(wordsIn(blocks));
    const live = added.flatMap(({ block, index }) => (index === undefined ? [] : eventsOfBlock(block, index)));
    return written([{ ...event, ...startOf(event.message as JsonObject) }, ...live]);
  }

  #startBlock(payload: Payload, data: string): string {
    const { content_block: block, index } = payload.value;
    checkPart(payload.value, ["content_block"]);
    checkBlock(block);
    if (!Number.isSafeInteger(index) || this.#open.has(index)) throw ambiguous("a block with no index of its own");
    const growing = this.#add(block, () => objectSources(data, "input").get("/content_block/input"));
    this.#open.set(index, growing);
    return this.#relay(growing, payload, data);
  }

  #addDelta(payload: Payload, data: string): string {
    const { delta, index } = payload.value;
    const growing = this.#open.get(index);
    if (!growing || !isObject(delta)) throw ambiguous("a piece of no open block");
    const takesInput = delta.type === "input_json_delta" && (isHostedCall(growing.block) || isCall(growing.block));
    checkPart(payload.value, ["delta"]);
    checkPart(delta, takesInput ? ["type", "partial_json"] : []);
    grow(growing, delta);
    return this.#relay(growing, payload, data);
  }

  #stopBlock(payload: Payload, data: string): string {
    const { index, incomplete } = payload.value;
    checkPart(payload.value, []);
    const growing = this.#open.get(index);
    if (!growing) return "";
    this.#open.delete(index);
    if (incomplete) this.#discard(growing);
    return this.#relay(growing, payload, data);
  }

  /** The provider has taken back a block that the model did not finish, and the next one gets its index. */
  #discard(growing: Growing): void {
    this.#blocks.delete(growing);
    this.#strayInput ||= growing.index !== undefined && growing.json !== "";
    if (growing.index !== undefined && growing.index !== --this.#sent) throw ambiguous("an earlier block taken back");
    const waiting = [...this.#blocks].filter(({ index }) => index === undefined).map(({ block }) => block);
    this.#waiting = waiting.length === 0 ? "nothing" : waiting.every(isCall) ? "calls" : "everything";
  }

  #relay({ index }: Growing, payload: Payload, data: string): string {
    if (index === undefined) return "";
    const { value: event } = payload;
    this.hasText ||= hasText(event);
    return eventText(event.type, event.index === index ? dataOf(payload, data) : writeJson({ ...event, index }));
  }
}
