// Cuts the bytes of an export or a backup into lines of text.

import { CountersignError } from "../base/errors.ts";

const MAX_LINE = 256 * 1024 * 1024;

export type ByteStream = AsyncIterable<Uint8Array>;

export async function* textsOf(bytes: ByteStream): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of bytes) {
    const texts = decoder.decode(chunk, { stream: true }).split("\n");
    texts[0] = rest + texts[0];
    rest = texts.pop() ?? "";
    if (rest.length > MAX_LINE) throw new CountersignError("limit_exceeded", "A line is longer than 256 MiB.");
    yield* texts;
  }
  yield rest + decoder.decode();
}
