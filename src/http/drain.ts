// Lets requests in flight finish when the server closes, and waits for nothing else.

import type { Server } from "node:http";
import type { Socket } from "node:net";

const CHECK_MS = 25;

/** Node closes idle connections only once, and not those that have yet to send a request. Answers with the starter. */
export function drainer(server: Server): () => void {
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => {
    sockets.add(socket.once("close", () => sockets.delete(socket)));
  });
  return () => {
    const timer = setInterval(() => {
      server.closeIdleConnections();
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    }, CHECK_MS).unref();
    server.once("close", () => clearInterval(timer));
  };
}
