// A proxy on loopback that may tamper with the JSON replies of a gateway.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * `tamper` changes a parsed reply in place. `stream` rewrites a stream's text, and so buffers it.
 * Answers with the proxy's URL.
 */
export async function startProxy(gateway, tamper, { stream = undefined, limits = () => false } = {}) {
  const server = createServer((incoming, response) => {
    if (limits(incoming)) return response.writeHead(429).end("Too Many Requests");
    const { method, headers, url } = incoming;
    const forwarded = request(gateway.url + url, { method, headers }, async (answer) => {
      const { "content-length": _length, ...kept } = answer.headers;
      response.writeHead(answer.statusCode, kept);
      if (stream && kept["content-type"]?.startsWith("text/event-stream"))
        return response.end(stream(await text(answer)));
      if (!kept["content-type"]?.startsWith("application/json")) return answer.pipe(response);
      const original = await text(answer);
      const body = JSON.parse(original);
      const before = JSON.stringify(body);
      await tamper(body, url);
      response.end(JSON.stringify(body) === before ? original : JSON.stringify(body));
    });
    incoming.pipe(forwarded.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
