// A governed stream: text leaves live, and calls and the stop reason only as judged. Clients place blocks by `index`,
// so the gate numbers those that it sends, with no gaps.

import { isBlank, listOf } from "../../../base/json/lenient.ts";
import { mayRepeatOutside, objectSources } from "../../../base/json/read.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import type { ModelReply, Payload, StreamGate, StreamOptions } from "../../../base/protocol.ts";
import { eventText } from "../../../base/sse.ts";
import { ambiguous } from "../../hidden-calls.ts";
import { isCall, isHostedCall, isThinking, parsedInput, wordsIn } from "../blocks.ts";
import { checkBlock, checkMessage, checkPart, speakerCheck } from "../hidden-calls.ts";
import { argumentsOf, UNCLOSED } from "../reply.ts";
import { writeReply } from "../withhold.ts";
import { dataOf, eventsOfBlock, finishOf, hasText, PING, startOf, written } from "./events.ts";
import { MessagesGate } from "./gate.ts";

interface StreamedBlock {
  block: JsonObject;
  /** The pieces of its input so far. */
  json: string;
  /** Its index in the client's stream. Undefined while it waits for the judge. */
  index: number | undefined;
}

const INSIDE_INPUT = /^\/(content_block|message\/content\/\d+)\/input\//;
const EVENT_TYPE = /^[\w.]+$/;

function applyDelta(streamed: StreamedBlock, { type, ...piece }: JsonObject): void {
  const { block } = streamed;
  if (type === "input_json_delta") {
    const { partial_json = "" } = piece;
    if (typeof partial_json !== "string") throw ambiguous("a piece of input that is not text");
    streamed.json += partial_json;
  } else if (type === "text_delta") block.text = joined(block.text, piece.text);
  else if (type === "thinking_delta") block.thinking = joined(block.thinking, piece.thinking);
  else if (type === "signature_delta") block.signature = piece.signature;
  else if (type === "citations_delta") block.citations = [...listOf(block.citations), piece.citation];
  else if (type === "compaction_delta" && block.type === "compaction") streamed.block = { ...block, ...piece };
}

const joined = (before: unknown, piece: unknown): string =>
  (typeof before === "string" ? before : "") + (typeof piece === "string" ? piece : "");

export class GovernedGate extends MessagesGate implements StreamGate {
  readonly relaysCalls = false;
  readonly #checkSpeaker: (block: JsonObject) => void;
  readonly #blocks = new Set<StreamedBlock>();
  /** By the provider's index. */
  readonly #open = new Map<unknown, StreamedBlock>();
  /** How many blocks the client has. */
  #sent = 0;
  /** Thinking that follows a call is signed with it, so it waits with the call, and so does all that follows. */
  #waiting: "nothing" | "calls" | "everything" = "nothing";
  /** The client has input of a block that was taken back. LangChain would join it to the next input at that index. */
  #strayInput = false;

  constructor(options: StreamOptions) {
    super(options);
    this.#checkSpeaker = speakerCheck(options.request ?? {}, options.allowsHosted);
  }

  protected passEvent(payload: Payload, data: string): string {
    const { value: event, document } = payload;
    const { type } = event;
    if (mayRepeatOutside(INSIDE_INPUT, document.duplicates)) throw ambiguous("a repeated key");
    if (typeof type !== "string" || !EVENT_TYPE.test(type)) throw ambiguous("an event with no type");
    if (type === "ping") return PING;
    if ((type === "message_start") === (this.envelope.message !== undefined)) throw ambiguous("events out of order");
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
        this.envelope.add(event);
        return "";
      default:
        checkPart(event, []);
        this.envelope.add(event);
        return this.done ? "" : eventText(type, dataOf(payload, data));
    }
  }

  flush(): string {
    return "";
  }

  end(): ModelReply {
    const open = new Set(this.#open.values());
    const notes = new Map<unknown, string[]>();
    const content = Array.from(this.#blocks, (streamed) => {
      const { block, json } = streamed;
      if (!isBlank(json)) block.input = isHostedCall(block) ? parsedInput(json) : json;
      if (open.has(streamed)) notes.set(block, [UNCLOSED]);
      return block;
    });
    if (this.#strayInput && content.some(isCall)) throw ambiguous("a call after input that was taken back");
    return { ...this.envelope.reply(content), notes };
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
    return written([...events, { ...finishOf(governed, this.envelope.finish), ...fields }, { type: "message_stop" }]);
  }

  /** `source` is the text of its input, if it came whole. */
  #add(given: JsonObject, source: () => string | undefined): StreamedBlock {
    this.#checkSpeaker(given);
    const block = { ...given };
    const call = isCall(block);
    if (call) block.input = argumentsOf(block.input, source());
    if (this.#waiting === "nothing" && call) this.#waiting = "calls";
    else if (this.#waiting === "calls" && isThinking(block)) this.#waiting = "everything";
    const streamed = { block, json: "", index: call || this.#waiting === "everything" ? undefined : this.#sent++ };
    this.#blocks.add(streamed);
    return streamed;
  }

  /** A call that code made may come whole, in this first event. */
  #startMessage({ value: event }: Payload, data: string): string {
    checkPart(event, ["message"]);
    const blocks = checkMessage(event.message);
    this.envelope.add(event);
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
    const streamed = this.#add(block, () => objectSources(data, "input").get("/content_block/input"));
    this.#open.set(index, streamed);
    return this.#relay(streamed, payload, data);
  }

  #addDelta(payload: Payload, data: string): string {
    const { delta, index } = payload.value;
    const streamed = this.#open.get(index);
    if (!streamed || !isObject(delta)) throw ambiguous("a piece of no open block");
    const takesInput = delta.type === "input_json_delta" && (isHostedCall(streamed.block) || isCall(streamed.block));
    checkPart(payload.value, ["delta"]);
    checkPart(delta, takesInput ? ["type"] : []);
    applyDelta(streamed, delta);
    return this.#relay(streamed, payload, data);
  }

  #stopBlock(payload: Payload, data: string): string {
    const { index, incomplete } = payload.value;
    checkPart(payload.value, []);
    const streamed = this.#open.get(index);
    if (!streamed) return "";
    this.#open.delete(index);
    if (incomplete) this.#discard(streamed);
    return this.#relay(streamed, payload, data);
  }

  /** The provider has taken back a block that the model did not finish, and the next one gets its index. */
  #discard(streamed: StreamedBlock): void {
    this.#blocks.delete(streamed);
    this.#strayInput ||= streamed.index !== undefined && streamed.json !== "";
    if (streamed.index !== undefined && streamed.index !== --this.#sent) throw ambiguous("an earlier block taken back");
    const waiting = [...this.#blocks].filter(({ index }) => index === undefined).map(({ block }) => block);
    this.#waiting = waiting.length === 0 ? "nothing" : waiting.every(isCall) ? "calls" : "everything";
  }

  #relay({ index }: StreamedBlock, payload: Payload, data: string): string {
    if (index === undefined) return "";
    const { value: event } = payload;
    this.hasText ||= hasText(event);
    return event.index === index
      ? eventText(String(event.type), dataOf(payload, data))
      : written([{ ...event, index }]);
  }
}
