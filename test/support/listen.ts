// An HTTP server on loopback for one test file.

import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll } from "vitest";

/** Only the client closes an idle connection. On a busy machine the server's own timer can reset one as it is reused. */
export const NO_IDLE_TIMEOUT = { keepAliveTimeout: 0 };

export async function listen(handler, server = createServer(NO_IDLE_TIMEOUT)) {
  await once(server.on("request", handler).listen(0, "127.0.0.1"), "listening");
  afterAll(() => server.close().closeAllConnections());
  const { port } = server.address();
  return { server, port, url: `http://127.0.0.1:${port}` };
}
