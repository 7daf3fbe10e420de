// Undoes a reply's compression. Proxies and gateways compress even when they are asked not to.

import { pipeline, Readable, type Transform } from "node:stream";
import { text } from "node:stream/consumers";
import zlib from "node:zlib";
import { type Dispatcher, errors } from "undici";

export type ReplyBody = Readable & { text(): Promise<string> };
export type HttpReply = Pick<Dispatcher.ResponseData, "statusCode" | "headers"> & { body: ReplyBody };

const DECODERS = new Map<string, (() => Transform) | undefined>([
  ["gzip", zlib.createGunzip],
  ["x-gzip", zlib.createGunzip],
  ["deflate", zlib.createInflate],
  ["br", zlib.createBrotliDecompress],
  // From Node 22.15.
  ["zstd", (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress],
]);
const MAX_CODINGS = 2;

async function* upTo(maxBytes: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of chunks) {
    bytes += chunk.length;
    if (bytes > maxBytes) throw new errors.ResponseExceededMaxSizeError();
    yield chunk;
  }
}

/** Reading the body fails once it has given `maxBytes`, as it does past undici's `maxResponseSize`. */
export function decoded(reply: HttpReply, maxBytes = Number.POSITIVE_INFINITY): HttpReply {
  const { statusCode, headers, body: sent } = reply;
  if (headers["content-encoding"] === undefined) return reply;
  const named = String(headers["content-encoding"])
    .toLowerCase()
    .split(/[\s,]+/);
  // Servers also put `identity`, `none` or a character set here.
  const decoders = named.flatMap((coding) => DECODERS.get(coding) ?? []);
  if (decoders.length === 0 || decoders.length > MAX_CODINGS) return reply;
  const plain = decoders.reduceRight<Readable>((from, decoder) => pipeline(from, decoder(), () => {}), sent);
  const body = Readable.from(upTo(maxBytes, plain), { objectMode: false });
  // The generator would let go of the connection only at its next chunk.
  body._destroy = (error, done) => {
    sent.destroy();
    done(error);
  };
  return { statusCode, headers, body: Object.assign(body, { text: () => text(body) }) };
}
