// One worker thread, from its start to its loss: sends it jobs, and watches for it dying or sticking.

import { Worker } from "node:worker_threads";
import {
  type Outcome,
  type Provided,
  postBatch,
  type SandboxJob,
  type SlowReport,
  type WorkerSetup,
} from "./protocol.ts";

/** How far past its budget a job may run before the worker is taken to be beyond interrupting. */
const GRACE_MS = 1000;
const WATCH_MS = 250;

export interface Request {
  id: number;
  name: string;
  lane: string;
  input: unknown;
  provided: Provided;
}

export interface Loss {
  kind: "timeout" | "crashed";
  /** The job that was running, or 0. */
  culprit: number;
  cause: unknown;
}

export interface ThreadOptions {
  entry: string;
  budgetMs: number;
  heapMb: number;
  forSlow: boolean;
  onOutcome(outcome: Outcome): void;
  onSlow(report: SlowReport): void;
  /** Called at most once, and nothing is reported after it. */
  onLoss(loss: Loss): void;
}

export class Thread {
  readonly #options: ThreadOptions;
  readonly #running = new Int32Array(new SharedArrayBuffer(4));
  readonly #sent = new Int32Array(new SharedArrayBuffer(4));
  readonly #worker: Worker;
  readonly #watch: NodeJS.Timeout;
  #provided: Provided = new Map();
  #stopped = false;

  constructor(options: ThreadOptions) {
    this.#options = options;
    this.#worker = new Worker(options.entry, {
      workerData: {
        budgetMs: options.budgetMs,
        forSlow: options.forSlow,
        running: this.#running,
        sent: this.#sent,
      } satisfies WorkerSetup,
      resourceLimits: { maxOldGenerationSizeMb: options.heapMb },
      // The parent's flags may be ones that a worker refuses, such as --input-type.
      execArgv: [],
    });
    let cause: unknown = "the worker exited";
    this.#worker
      .on("message", (message: Outcome[] | SlowReport) => {
        if (this.#stopped) return;
        if (Array.isArray(message)) for (const outcome of message) options.onOutcome(outcome);
        else options.onSlow(message);
      })
      .on("messageerror", (thrown) => this.#lose({ kind: "crashed", culprit: 0, cause: thrown }))
      .on("error", (thrown) => {
        cause = thrown;
      })
      .on("exit", () => this.#lose({ kind: "crashed", culprit: Atomics.load(this.#running, 0), cause }))
      .unref();
    this.#watch = this.#startWatching().unref();
  }

  /** Whether the process stays alive for this thread. */
  set busy(busy: boolean) {
    if (busy) this.#watch.ref();
    else this.#watch.unref();
  }

  send(requests: Iterable<Request>): void {
    const orders: SandboxJob[] = [];
    for (const { id, name, lane, input, provided } of requests) {
      if (provided !== this.#provided) orders.push(...this.#changesTo(provided));
      orders.push(["run", id, name, lane, input]);
    }
    postBatch(this.#worker, orders, (order, cause) => {
      if (order[0] === "run") this.#options.onOutcome([order[1], "the task's input cannot reach the worker", "failed"]);
      else this.#lose({ kind: "crashed", culprit: 0, cause });
    });
    Atomics.add(this.#sent, 0, 1);
    Atomics.notify(this.#sent, 0);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clearInterval(this.#watch);
    await this.#worker.terminate();
  }

  #changesTo(provided: Provided): SandboxJob[] {
    const before = this.#provided;
    this.#provided = provided;
    return [
      ...[...before.keys()].filter((key) => !provided.has(key)).map((key): SandboxJob => ["withdraw", key]),
      ...[...provided]
        .filter(([key, value]) => before.get(key) !== value)
        .map((entry): SandboxJob => ["provide", ...entry]),
    ];
  }

  /** Counts ticks and not the clock, so that a suspended process is not mistaken for a stuck job. */
  #startWatching(): NodeJS.Timeout {
    let seen = 0;
    let seenForMs = 0;
    return setInterval(() => {
      const running = Atomics.load(this.#running, 0);
      seenForMs = running !== 0 && running === seen ? seenForMs + WATCH_MS : 0;
      seen = running;
      if (seenForMs < this.#options.budgetMs + GRACE_MS) return;
      this.#lose({ kind: "timeout", culprit: running, cause: "a task could not be interrupted" });
    }, WATCH_MS);
  }

  #lose(loss: Loss): void {
    if (this.#stopped) return;
    void this.stop();
    this.#options.onLoss(loss);
  }
}
