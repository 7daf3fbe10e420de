// The worker's side of the sandbox: runs queued jobs in short slices, and several slices in one timeout window.

import { createContext, Script } from "node:vm";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { messageOf } from "../errors.ts";
import { FairQueue } from "./fair-queue.ts";
import {
  type Outcome,
  type Provided,
  postBatch,
  type SandboxJob,
  type SlowReport,
  type Task,
  type WorkerSetup,
} from "./protocol.ts";
import { QUICK_MS, tenantOf } from "./slow-tenants.ts";

/** No job starts later than this into a slice. Then outcomes are sent, and the lanes are weighed again. */
const SLICE_MS = 4;
/** A window's length, as a part of the budget. Node starts a thread for each timeout, which costs as much as ten jobs. */
const WINDOW_SHARE = 0.05;

interface Job {
  id: number;
  lane: string;
  task: Task;
  input: unknown;
  provided: Provided;
  startedAt: number | undefined;
  outcome: Outcome | undefined;
}

/** May be interrupted at any point, so it writes only to the jobs. */
function runSlice(jobs: Job[], running: Int32Array): void {
  const startedAt = performance.now();
  let now = startedAt;
  for (const job of jobs) {
    job.startedAt = now;
    Atomics.store(running, 0, job.id);
    try {
      job.outcome = [job.id, job.task(job.input as never, job.provided)];
    } catch (thrown) {
      job.task.recover?.();
      job.outcome = [job.id, messageOf(thrown), "failed"];
    }
    now = performance.now();
    if (now - startedAt > SLICE_MS) return;
  }
}

class TaskServer {
  readonly #tasks: Record<string, Task>;
  readonly #port: MessagePort;
  readonly #setup: WorkerSetup;
  readonly #queue = new FairQueue<Job>();
  readonly #script = new Script("work()");
  readonly #context = createContext({ work: () => this.#runWindow() });
  #slice: Job[] = [];
  #isBookkeeping = false;
  #provided: Provided = new Map();
  /** How many jobs wait for their task to load. */
  #loading = 0;
  /** The first two that were seen. A tenant that is alone delays no other. */
  readonly #tenants = new Set<string>();

  constructor(tasks: Record<string, Task>, port: MessagePort, setup: WorkerSetup) {
    this.#tasks = tasks;
    this.#port = port;
    this.#setup = setup;
  }

  serve(orders: SandboxJob[]): void {
    this.#accept(orders);
    const { budgetMs, running } = this.#setup;
    // A job that is interrupted has had its budget, and at most a window more.
    const timeout = Math.ceil(budgetMs * (1 + WINDOW_SHARE) + SLICE_MS);
    for (this.#receive(); !this.#queue.isEmpty; this.#receive()) {
      try {
        this.#script.runInContext(this.#context, { timeout });
      } catch (thrown) {
        if ((thrown as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw thrown;
        if (Atomics.load(running, 0) !== 0) this.#report();
        // The queue may be torn, so its jobs go to a new worker.
        else if (this.#isBookkeeping) throw thrown;
      }
      // Loading needs the event loop, which a busy worker would never return to.
      if (this.#loading > 0) {
        setImmediate(() => this.serve([]));
        return;
      }
    }
  }

  /** It starts with a slice, so that even the shortest window makes progress. */
  #runWindow(): void {
    const { budgetMs, running, sent } = this.#setup;
    const endsAt = performance.now() + budgetMs * WINDOW_SHARE;
    do {
      if (!this.#queue.isEmpty) {
        this.#slice = this.#queue.next(SLICE_MS);
        runSlice(this.#slice, running);
        this.#report();
      }
      const seen = Atomics.load(sent, 0);
      if (performance.now() < endsAt) this.#receive();
      if (this.#queue.isEmpty) Atomics.wait(sent, 0, seen, endsAt - performance.now());
    } while (performance.now() < endsAt);
  }

  #receive(): void {
    this.#isBookkeeping = true;
    for (let next = receiveMessageOnPort(this.#port); next; next = receiveMessageOnPort(this.#port)) {
      this.#accept(next.message);
    }
    this.#isBookkeeping = false;
  }

  #accept(orders: SandboxJob[]): void {
    for (const order of orders) {
      if (order[0] === "run") {
        const [, id, name, lane, input] = order;
        const tenant = this.#tenants.size < 2 && tenantOf(lane);
        if (tenant) this.#tenants.add(tenant);
        const task = this.#tasks[name] as Task;
        this.#enqueue({ id, lane, task, input, provided: this.#provided, startedAt: undefined, outcome: undefined });
      } else {
        const provided = new Map(this.#provided);
        if (order[0] === "provide") provided.set(order[1], order[2]);
        else provided.delete(order[1]);
        this.#provided = provided;
      }
    }
  }

  #enqueue(job: Job): void {
    const loading = job.task.load?.(job.input as never);
    if (!loading) {
      this.#queue.add(job);
      return;
    }
    this.#loading++;
    void loading
      .then(
        () => this.#queue.add(job),
        (thrown) => this.#port.postMessage([[job.id, messageOf(thrown), "failed"]] satisfies Outcome[]),
      )
      .then(() => {
        this.#loading--;
        this.serve([]);
      });
  }

  #reportSlow({ lane, tookMs }: { lane: string; tookMs: number }): void {
    const { budgetMs, forSlow } = this.#setup;
    const tenant = tenantOf(lane);
    // Other tenants' jobs may have come meanwhile.
    this.#receive();
    this.#isBookkeeping = true;
    if (!tenant || (!forSlow && this.#tenants.size < 2)) return;
    const returned = forSlow || tookMs < budgetMs / 5 ? [] : this.#queue.remove((each) => tenantOf(each) === tenant);
    this.#port.postMessage({ tenant, tookMs, returned: returned.map(({ id }) => id) } satisfies SlowReport);
  }

  /** Sends the outcomes of the slice that has just ended, or been interrupted. */
  #report(): void {
    const { budgetMs, running } = this.#setup;
    this.#isBookkeeping = true;
    Atomics.store(running, 0, 0);
    const endedAt = performance.now();
    const jobs = this.#slice.splice(0);
    const outcomes: Outcome[] = [];
    let last = { lane: "", tookMs: 0 };
    for (const [index, job] of jobs.entries()) {
      if (job.startedAt === undefined) break;
      if (!job.outcome) job.task.recover?.();
      outcomes.push(job.outcome ?? [job.id, `took longer than ${budgetMs} ms (limits.judge_ms)`, "timeout"]);
      last = { lane: job.lane, tookMs: (jobs[index + 1]?.startedAt ?? endedAt) - job.startedAt };
      this.#queue.finish(last.lane, last.tookMs);
    }
    // A slow job ends its slice.
    if (last.tookMs > QUICK_MS) this.#reportSlow(last);
    postBatch(this.#port, outcomes, ([id]) => {
      this.#port.postMessage([[id, "the task's output cannot leave the worker", "failed"]] satisfies Outcome[]);
    });
    this.#isBookkeeping = false;
  }
}

/** The last line of a worker's entry file. Whatever runs before it is charged to no task. */
export function serveTasks(tasks: Record<string, Task>): void {
  if (!parentPort) throw new Error("serveTasks runs only in a worker that a Sandbox started");
  const server = new TaskServer(tasks, parentPort, workerData);
  parentPort.on("message", (orders: SandboxJob[]) => server.serve(orders));
}
