// The thread that runs PGlite. There is never more than one, and a new one follows a crash when next needed.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import type { Log } from "../../base/log.ts";
import { packagePath } from "../../base/package.ts";

/** From the thread: protocol bytes, or why it is about to end. */
export type EngineMessage = Uint8Array | "ready" | { failure: string };

export interface EngineData {
  folder: string;
  wasm: WebAssembly.Module;
}

let compiled: WebAssembly.Module | undefined;

/** Kept for the process, so that a later thread does not spend a second of CPU on compiling the same functions. */
function pgliteWasm(): WebAssembly.Module {
  const entry = createRequire(import.meta.url).resolve("@electric-sql/pglite");
  compiled ??= new WebAssembly.Module(readFileSync(join(dirname(entry), "pglite.wasm")));
  return compiled;
}

interface Run {
  ready: Promise<Worker>;
  ended: Promise<void>;
}

const RETRY_MS = 1000;

export class Engine {
  readonly #folder: string;
  readonly #log: Log;
  #run: Run | undefined;
  #taken: Run | undefined;
  /** After a failed start, so that those who wait are all refused at once, and do not each try in turn. */
  #refusal = { until: 0, failure: "" };

  constructor(folder: string, log: Log) {
    this.#folder = folder;
    this.#log = log;
  }

  running(): Promise<Worker> {
    if (!this.#run && Date.now() < this.#refusal.until) return Promise.reject(new Error(this.#refusal.failure));
    this.#run ??= this.#start();
    return this.#run.ready;
  }

  /** A thread serves one connection and ends with it, so no session inherits another's open transaction. */
  async take(): Promise<Worker> {
    while (this.#run && this.#run === this.#taken) await this.#run.ended;
    const ready = this.running();
    this.#taken = this.#run;
    return ready;
  }

  async stop(): Promise<void> {
    while (this.#run) {
      const { ready, ended } = this.#run;
      await ready.then((worker) => worker.postMessage("close")).catch(() => {});
      await ended;
    }
  }

  #start(): Run {
    const workerData: EngineData = { folder: this.#folder, wasm: pgliteWasm() };
    const worker = new Worker(packagePath("dist/store/embedded/worker.js"), { workerData, execArgv: [] });
    let failure: string | undefined;
    let started = false;
    const ended = new Promise<void>((resolve) => {
      worker.on("error", (error: Error) => {
        failure ??= error.message;
      });
      worker.once("exit", (code) => {
        this.#run = undefined;
        if (!started)
          this.#refusal = { until: Date.now() + RETRY_MS, failure: failure ?? "the embedded store stopped" };
        if (started && code !== 0) this.#log.error({ reason: failure }, "the embedded store stopped, and will restart");
        resolve();
      });
    });
    const ready = new Promise<Worker>((resolve, reject) => {
      worker.on("message", (message: EngineMessage) => {
        if (message === "ready") {
          started = true;
          resolve(worker);
        } else if ("failure" in message) failure ??= message.failure;
      });
      void ended.then(() => reject(new Error(failure ?? "the embedded store stopped")));
    });
    return { ready, ended };
  }
}
