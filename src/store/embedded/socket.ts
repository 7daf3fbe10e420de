// What `pg` takes for a TCP socket: it carries protocol bytes to the engine's thread and back.

import { Duplex } from "node:stream";
import type { Worker } from "node:worker_threads";
import type { Engine, EngineMessage } from "./engine.ts";

export class EngineSocket extends Duplex {
  readonly #engine: Engine;
  #worker: Worker | undefined;

  constructor(engine: Engine) {
    super();
    this.#engine = engine;
  }

  setNoDelay(): void {}

  ref(): void {}

  connect(): void {
    this.#engine.take().then(
      (worker) => this.#attach(worker),
      (error) => this.destroy(error),
    );
  }

  override _read(): void {}

  /** `pg` writes whole messages, and corks those of one statement, so PGlite gets them together. */
  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    const bytes = new Uint8Array(chunks.reduce((length, { chunk }) => length + chunk.length, 0));
    let at = 0;
    for (const { chunk } of chunks) {
      bytes.set(chunk, at);
      at += chunk.length;
    }
    this.#worker?.postMessage(bytes, [bytes.buffer]);
    done();
  }

  override _final(done: () => void): void {
    this.#worker?.postMessage("close");
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    void this.#worker?.terminate();
    done(error);
  }

  #attach(worker: Worker): void {
    if (this.destroyed) {
      worker.postMessage("close");
      return;
    }
    this.#worker = worker;
    worker.on("message", (message: EngineMessage) => {
      if (message instanceof Uint8Array) this.push(message);
    });
    worker.once("exit", () => this.destroy());
    this.emit("connect");
  }
}
