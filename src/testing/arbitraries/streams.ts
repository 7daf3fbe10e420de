// The bytes of a streamed completion: framed as providers frame them, and cut anywhere.

import fc, { type Arbitrary } from "fast-check";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import { chunksOf } from "../chunks.ts";
import { usually } from "./tools.ts";

export interface StreamSample {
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
function cut(bytes: Buffer, cuts: [place: number, awkward: boolean][]): Uint8Array[] {
  const awkward = [...bytes.keys()].filter((at) => bytes[at] === 0x0a || (bytes[at] ?? 0) >> 6 === 0b10);
  const places = cuts.map(([place, chosen]) => (chosen && awkward[place % awkward.length]) || place % bytes.length);
  const starts = [...new Set([0, ...places])].sort((first, second) => first - second);
  return starts.map((start, at) => bytes.subarray(start, starts[at + 1]));
}

/** Streams of whatever completions `replies` draws, each beside the sample that it came from. */
export function streams<T extends { reply: { completion: JsonObject } }>(
  replies: Arbitrary<T>,
): Arbitrary<T & { stream: StreamSample }> {
  const habits = fc.record({
    lineEnd: fc.constantFrom("\n", "\r\n", "\r"),
    field: usually("data: ", "data:"),
    comments: fc.boolean(),
    filtered: fc.boolean(),
    usage: fc.boolean(),
    ending: usually("done", "error", "hang-up"),
    cuts: fc.array(fc.tuple(fc.noBias(fc.nat(100_000)), fc.boolean()), { minLength: 1, maxLength: 12 }),
  });
  return fc.tuple(replies, habits).map(([sample, { lineEnd, field, comments, filtered, usage, ending, cuts }]) => {
    const chunks = chunksOf({ ...HEADER, ...sample.reply.completion }, usage);
    const events = { done: chunks, error: [chunks[0], FAILURE], "hang-up": [chunks[0]] }[ending];
    const data = [...(filtered ? [FILTER_CHUNK] : []), ...events].map(writeJson);
    const blocks = [...data, ...(ending === "done" ? ["[DONE]"] : [])].flatMap((each) =>
      comments ? [": wait", field + each] : [field + each],
    );
    const text = blocks.map((block) => block + lineEnd + lineEnd).join("");
    return { ...sample, stream: { text, pieces: cut(Buffer.from(text), cuts), complete: ending === "done" } };
  });
}
