// A proxy on loopback that may tamper with the JSON replies of a gateway.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { NO_IDLE_TIMEOUT } from "../support/listen.ts";

async function* inBlocks(pieces, size) {
  let kept = Buffer.alloc(0);
  for await (const piece of pieces) {
    for (kept = Buffer.concat([kept, piece]); kept.length >= size; kept = kept.subarray(size)) {
      yield kept.subarray(0, size);
    }
  }
  yield kept;
}

/**
 * `tamper` changes a parsed reply in place. `stream` rewrites a stream's text, and so buffers it.
 * With `blockBytes`, a stream is passed on each time that so much has gathered. With `caches`, a repeated
 * `Idempotency-Key` gets the first reply again. Answers with the proxy's URL.
 */
export async function startProxy(gateway, tamper, options = {}) {
  const { stream, blockBytes, caches, limits = () => false } = options;
  const cache = new Map();
  const server = createServer(NO_IDLE_TIMEOUT, (incoming, response) => {
    if (limits(incoming)) return response.writeHead(429).end("Too Many Requests");
    const { method, headers, url } = incoming;
    const key = caches && headers["idempotency-key"];
    if (cache.has(key)) return response.writeHead(200, { "content-type": "application/json" }).end(cache.get(key));
    const forwarded = request(gateway.url + url, { method, headers }, async (answer) => {
      const { "content-length": _length, ...kept } = answer.headers;
      response.writeHead(answer.statusCode, kept);
      const isStream = kept["content-type"]?.startsWith("text/event-stream");
      if (stream && isStream) return response.end(stream(await text(answer)));
      if (blockBytes && isStream) return Readable.from(inBlocks(answer, blockBytes)).pipe(response);
      if (!kept["content-type"]?.startsWith("application/json")) return answer.pipe(response);
      const original = await text(answer);
      if (key) cache.set(key, original);
      const body = JSON.parse(original);
      const before = JSON.stringify(body);
      await tamper(body, url);
      response.end(JSON.stringify(body) === before ? original : JSON.stringify(body));
    });
    // Or an export that its reader left would stay open, and hold up the gateway's shutdown.
    response.on("close", () => response.writableEnded || forwarded.destroy());
    incoming.pipe(forwarded.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
