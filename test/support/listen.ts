// An HTTP server on loopback for one test file.

import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll } from "vitest";

export async function listen(handler, server = createServer()) {
  await once(server.on("request", handler).listen(0, "127.0.0.1"), "listening");
  afterAll(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, url: `http://127.0.0.1:${port}` };
}
