// Runs untrusted work off the main thread, each task under a time budget. The worker's side is serve.ts.

import type { Log } from "../log.ts";
import { FairCapacity, weightOf } from "./capacity.ts";
import type { Outcome, Provided, SlowReport, TaskSet } from "./protocol.ts";
import { SandboxError } from "./protocol.ts";
import { SlowTenants } from "./slow-tenants.ts";
import { type Loss, type Request, Thread } from "./thread.ts";

export { SandboxError };

export interface SandboxOptions {
  /** The path of a built file that calls `serveTasks`. */
  entry: string;
  budgetMs: number;
  /** Past this the worker is replaced. */
  heapMb?: number;
  log: Log;
}

interface Job extends Request {
  weight: number;
  /** Whether it has already seen a worker die with no job to blame. */
  retried: boolean;
  resolve(output: unknown): void;
  reject(error: SandboxError): void;
}

const MAX_ID = 2 ** 31 - 1;

export class Sandbox<Tasks extends TaskSet<Tasks>> {
  readonly #options: SandboxOptions;
  #jobs = new Map<number, Job>();
  readonly #shares = new FairCapacity();
  #unsent: Job[] = [];
  #provided: Provided = new Map();
  #thread: Thread | undefined;
  #lastId = 0;
  #closed = false;
  readonly #slowTenants: SlowTenants;
  readonly #isForSlow: boolean;
  /** Runs the jobs of slow tenants, on a thread that starts when there first is one. */
  #forSlow: Sandbox<Tasks> | undefined;

  /** `slowTenants` is given only by another sandbox, to the one that runs their jobs. */
  constructor(options: SandboxOptions, slowTenants?: SlowTenants) {
    this.#options = options;
    this.#slowTenants = slowTenants ?? new SlowTenants(options.budgetMs);
    this.#isForSlow = slowTenants !== undefined;
    this.#thread = this.#start();
  }

  get pending(): number {
    return this.#jobs.size + (this.#forSlow?.pending ?? 0);
  }

  /**
   * Rejects with a `SandboxError`. Lanes share the worker's time evenly. A task may run twice if its worker is
   * lost, and `input` must not change until the promise settles.
   */
  run<Name extends keyof Tasks & string>(
    name: Name,
    input: Parameters<Tasks[Name]>[0],
    lane: string,
  ): Promise<ReturnType<Tasks[Name]>> {
    return new Promise((resolve, reject) => {
      const weight = weightOf(input);
      this.#add({ id: 0, name, lane, input, provided: this.#provided, weight, retried: false, resolve, reject });
    });
  }

  /** Makes a large value known to the tasks asked for from now on. It is sent to each worker once. */
  provide(key: string, value: unknown): void {
    this.#provided = new Map(this.#provided).set(key, value);
  }

  /** Tasks already asked for still see the value. */
  withdraw(key: string): void {
    this.#provided = new Map([...this.#provided].filter(([other]) => other !== key));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#unsent = [];
    for (const id of this.#jobs.keys()) this.#settle([id, "the sandbox is closed", "overloaded"]);
    await Promise.all([this.#thread?.stop(), this.#forSlow?.close()]);
  }

  #add(job: Job): void {
    if (this.#closed) {
      job.reject(new SandboxError("overloaded", "the sandbox is closed"));
    } else if (!this.#isForSlow && this.#slowTenants.has(job.lane)) {
      this.#forSlow ??= new Sandbox(this.#options, this.#slowTenants);
      this.#forSlow.#add(job);
    } else if (this.#shares.take(job.lane, job.weight)) {
      this.#lastId = (this.#lastId % MAX_ID) + 1;
      job.id = this.#lastId;
      this.#jobs.set(job.id, job);
      if (this.#unsent.push(job) === 1) setImmediate(() => this.#flush());
    } else {
      job.reject(new SandboxError("overloaded", "too many checks are waiting"));
    }
  }

  #onSlow({ tenant, tookMs, returned }: SlowReport): void {
    this.#slowTenants.charge(tenant, tookMs);
    for (const id of returned) {
      const job = this.#remove(id);
      if (job) this.#add(job);
    }
  }

  #start(): Thread {
    const { entry, budgetMs, heapMb = 1024 } = this.#options;
    return new Thread({
      entry,
      budgetMs,
      heapMb,
      forSlow: this.#isForSlow,
      onOutcome: (outcome) => this.#settle(outcome),
      onSlow: (report) => this.#onSlow(report),
      onLoss: (loss) => this.#recover(loss),
    });
  }

  #flush(): void {
    if (this.#unsent.length === 0) return;
    this.#thread ??= this.#start();
    this.#thread.busy = true;
    this.#thread.send(this.#unsent.splice(0));
  }

  #remove(id: number): Job | undefined {
    const job = this.#jobs.get(id);
    if (!job) return undefined;
    this.#jobs.delete(job.id);
    this.#shares.release(job.lane, job.weight);
    if (this.#jobs.size === 0) {
      // An old map keeps its outgrown tables, and the jobs in them, until the next full collection.
      this.#jobs = new Map();
      if (this.#thread) this.#thread.busy = false;
    }
    return job;
  }

  #settle(outcome: Outcome): void {
    const job = this.#remove(outcome[0]);
    if (outcome.length === 2) job?.resolve(outcome[1]);
    else job?.reject(new SandboxError(outcome[2], outcome[1]));
  }

  /** With no culprit each job gets one more try, so a worker that cannot load is not restarted for ever. */
  #recover({ kind, culprit, cause }: Loss): void {
    this.#options.log.error({ err: cause, task: this.#jobs.get(culprit)?.name }, "the sandbox lost its worker");
    this.#thread = undefined;
    const message = kind === "timeout" ? "could not be interrupted (limits.judge_ms)" : "the worker stopped";
    for (const job of this.#jobs.values()) {
      if (job.id === culprit || (culprit === 0 && job.retried)) this.#settle([job.id, message, kind]);
      else if (culprit === 0) job.retried = true;
    }
    this.#unsent = [...this.#jobs.values()];
    this.#flush();
  }
}
