// A proxy on loopback that may tamper with the JSON replies of a gateway.

import { once } from "node:events";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** `tamper` changes a parsed reply in place. Answers with the proxy's URL. */
export async function startProxy(gateway, tamper) {
  const server = createServer((incoming, response) => {
    const { method, headers, url } = incoming;
    const forwarded = request(gateway.url + url, { method, headers }, async (answer) => {
      const { "content-length": _length, ...kept } = answer.headers;
      response.writeHead(answer.statusCode, kept);
      if (!kept["content-type"]?.startsWith("application/json")) return answer.pipe(response);
      const original = await text(answer);
      const body = JSON.parse(original);
      const before = JSON.stringify(body);
      tamper(body, url);
      response.end(JSON.stringify(body) === before ? original : JSON.stringify(body));
    });
    incoming.pipe(forwarded.on("error", () => response.destroy()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}
