// The worker's side of the sandbox: runs queued jobs in short slices, each slice under one timeout.

import { createContext, Script } from "node:vm";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { messageOf } from "../errors.ts";
import { Lanes } from "./lanes.ts";
import { type Order, type Outcome, type Provided, postBatch, type Task, type WorkerSetup } from "./protocol.ts";

/** No job starts later than this into a slice, so a job that the timeout interrupts has had its whole budget. */
const SLICE_MS = 4;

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
function runSlice(jobs: Job[], startedAt: number, running: Int32Array): void {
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
  readonly #lanes = new Lanes<Job>();
  readonly #script = new Script("work()");
  readonly #context = createContext({ work: undefined });
  #provided: Provided = new Map();

  constructor(tasks: Record<string, Task>, port: MessagePort, setup: WorkerSetup) {
    this.#tasks = tasks;
    this.#port = port;
    this.#setup = setup;
  }

  serve(orders: Order[]): void {
    this.#accept(orders);
    for (;;) {
      for (let next = receiveMessageOnPort(this.#port); next; next = receiveMessageOnPort(this.#port)) {
        this.#accept(next.message);
      }
      if (this.#lanes.isEmpty) return;
      postBatch(this.#port, this.#runNext(), ([id]) => {
        this.#port.postMessage([[id, "the task's output cannot leave the worker", "failed"]] satisfies Outcome[]);
      });
    }
  }

  #accept(orders: Order[]): void {
    for (const order of orders) {
      if (order[0] === "run") {
        const [, id, name, lane, input] = order;
        const task = this.#tasks[name] as Task;
        this.#lanes.add({ id, lane, task, input, provided: this.#provided, startedAt: undefined, outcome: undefined });
      } else {
        const provided = new Map(this.#provided);
        if (order[0] === "provide") provided.set(order[1], order[2]);
        else provided.delete(order[1]);
        this.#provided = provided;
      }
    }
  }

  #runNext(): Outcome[] {
    const { budgetMs, running } = this.#setup;
    const jobs = this.#lanes.next(SLICE_MS);
    const startedAt = performance.now();
    this.#context.work = () => runSlice(jobs, startedAt, running);
    try {
      this.#script.runInContext(this.#context, { timeout: Math.ceil(budgetMs + SLICE_MS) });
    } catch (thrown) {
      if ((thrown as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw thrown;
    }
    const endedAt = performance.now();
    Atomics.store(running, 0, 0);

    const outcomes: Outcome[] = [];
    for (const [index, job] of jobs.entries()) {
      if (job.startedAt === undefined) break;
      if (!job.outcome) job.task.recover?.();
      outcomes.push(job.outcome ?? [job.id, `took longer than ${budgetMs} ms (limits.judge_ms)`, "timeout"]);
      this.#lanes.finish(job.lane, (jobs[index + 1]?.startedAt ?? endedAt) - job.startedAt);
    }
    return outcomes;
  }
}

/** The last line of a worker's entry file. Whatever runs before it is charged to no task. */
export function serveTasks(tasks: Record<string, Task>): void {
  if (!parentPort) throw new Error("serveTasks runs only in a worker that a Sandbox started");
  const server = new TaskServer(tasks, parentPort, workerData);
  parentPort.on("message", (orders: Order[]) => server.serve(orders));
}
