// The bytes of a streamed completion, in any protocol: framed as providers frame them, and cut anywhere.

import fc, { type Arbitrary } from "fast-check";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { DIALECTS, type ModelDialect } from "../dialects.ts";
import { type ModelProtocolName, PROTOCOL_PATHS } from "./conversations.ts";
import { type Disturbance, disturbed } from "./disorder.ts";
import { usually } from "./tools.ts";

export interface StreamSample {
  /** The data of its events, were it to run to its end. */
  events: JsonObject[];
  /** The whole stream. */
  text: string;
  /** The same bytes in several writes, for a scripted reply's `body`. */
  pieces: Uint8Array[];
  /** False when the provider fails or hangs up part of the way through. */
  complete: boolean;
}

const HEADER = { id: "chatcmpl-scripted", created: 1, model: "scripted" };
const FILTER_CHUNK = { id: "", choices: [], prompt_filter_results: [] };
const FAILURE = { error: { code: 503, message: "busy" } };

/** Half of the cuts fall inside a character or a line end. */
function cut(bytes: Buffer, cuts: Framing["cuts"]): Uint8Array[] {
  const awkward = [...bytes.keys()].filter((at) => bytes[at] === 0x0a || (bytes[at] ?? 0) >> 6 === 0b10);
  const places = cuts.map(([place, chosen]) => (chosen && awkward[place % awkward.length]) || place % bytes.length);
  const starts = [...new Set([0, ...places])].sort((first, second) => first - second);
  return starts.map((start, at) => bytes.subarray(start, starts[at + 1]));
}

/** How a provider writes a stream, how the stream ends, and where the network cuts it. */
export interface Framing {
  lineEnd: string;
  field: string;
  comments: boolean;
  filtered: boolean;
  usage: boolean;
  ending: "done" | "error" | "hang-up";
  cuts: [place: number, awkward: boolean][];
}

export function framings(): Arbitrary<Framing> {
  return fc.record({
    lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
    field: usually("data: ", "data:"),
    comments: fc.boolean(),
    filtered: fc.boolean(),
    usage: fc.boolean(),
    ending: usually("done", "error", "hang-up"),
    cuts: fc.array(fc.tuple(fc.noBias(fc.nat(100_000)), fc.boolean()), { minLength: 1, maxLength: 12 }),
  });
}

export function streamOf(
  protocol: ModelProtocolName,
  completion: JsonObject,
  { lineEnd, field, comments, filtered, usage, ending, cuts }: Framing,
  steps: Disturbance[] = [],
): StreamSample {
  const dialect = DIALECTS.get(PROTOCOL_PATHS[protocol]) as ModelDialect;
  const isChat = protocol === "chat";
  const request = { model: "scripted", stream_options: { include_usage: usage } };
  const whole = dialect.whole({ ...(isChat && HEADER), ...completion }, request);
  const all = dialect.events(whole, request);
  const events = disturbed(all.filter(isObject), whole, steps);
  const failure = isChat ? FAILURE : { type: "error", ...FAILURE };
  const first = events.slice(0, 1);
  const sent = {
    done: [...events, ...all.filter((each) => !isObject(each))],
    error: [...first, failure],
    "hang-up": first,
  };
  const text = [...(filtered && isChat ? [FILTER_CHUNK] : []), ...sent[ending]]
    .map((event) => (comments ? ": wait\n\n" : "") + dialect.write(event).replace(/^data: /m, field))
    .join("")
    .replaceAll("\n", lineEnd);
  return { events, text, pieces: cut(Buffer.from(text), cuts), complete: ending === "done" };
}

/** Streams of whatever completions `replies` draws, each beside the sample that it came from. */
export function streams<T extends { reply: { completion: JsonObject } }>(
  replies: Arbitrary<T>,
  protocol: ModelProtocolName = "chat",
): Arbitrary<T & { stream: StreamSample }> {
  return fc
    .tuple(replies, framings())
    .map(([sample, framing]) => ({ ...sample, stream: streamOf(protocol, sample.reply.completion, framing) }));
}
