// Graceful shutdown: readiness fails first, then requests in flight get a set time to finish.

import type { Server } from "node:http";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Log } from "../base/log.ts";
import type { ShutdownSettings } from "../base/settings/operations.ts";

const CHECK_MS = 25;

/** Close it before the listeners. */
export class Readiness {
  readonly #delayMs: number;
  #ready = true;

  constructor({ delay_seconds }: ShutdownSettings) {
    this.#delayMs = delay_seconds * 1000;
  }

  get ready(): boolean {
    return this.#ready;
  }

  async close(): Promise<void> {
    this.#ready = false;
    if (this.#delayMs > 0) await sleep(this.#delayMs);
  }
}

/**
 * Gives a function that begins to close the server's connections as they fall idle. Node closes idle ones only once,
 * and not those that have yet to send a request.
 */
export function drainer(server: Server, { drain_seconds }: ShutdownSettings, log: Log): () => void {
  const sockets = new Set<Socket>();
  const watch = (socket: Socket): void => void sockets.add(socket.once("close", () => sockets.delete(socket)));
  server.on("connection", watch).on("secureConnection", watch);
  return () => {
    if (!server.listening) return;
    const check = setInterval(() => {
      server.closeIdleConnections();
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    }, CHECK_MS).unref();
    const deadline = setTimeout(() => {
      log.warn("cut off the requests that outlasted shutdown.drain_seconds");
      for (const socket of sockets) socket.destroy();
    }, drain_seconds * 1000).unref();
    server.once("close", () => {
      clearInterval(check);
      clearTimeout(deadline);
    });
  };
}
