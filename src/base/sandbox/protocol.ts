// What the two sides of the sandbox share: the form of a task, and their messages.

/** The values given to `Sandbox.provide`, as they stood when the task was asked for. */
export type Provided = ReadonlyMap<string, unknown>;

export interface Task<Input = never, Output = unknown> {
  (input: Input, provided: Provided): Output;
  /** Called after a run that threw or was interrupted, to drop whatever it may have left half changed. */
  recover?: () => void;
  /** Loads what a run needs, outside its time budget. Undefined when there is nothing to wait for. */
  load?(input: Input): Promise<unknown> | undefined;
}

export type TaskSet<Tasks> = { [Name in keyof Tasks]: Task };

/** `failed`: the task threw. `crashed`: its worker died. */
export type FailureKind = "timeout" | "failed" | "crashed" | "overloaded";

export interface WorkerSetup {
  budgetMs: number;
  /** Whether this is the thread to which slow tenants are moved. */
  forSlow: boolean;
  /** One shared cell with the id of the running job, or 0. It can be read while the worker is stuck, or dead. */
  running: Int32Array;
  /** One shared cell that changes after each message to the worker, which can wait on it. */
  sent: Int32Array;
}

export type SandboxJob =
  | [type: "run", id: number, name: string, lane: string, input: unknown]
  | [type: "provide", key: string, value: unknown]
  | [type: "withdraw", key: string];

export type Outcome = [id: number, output: unknown] | [id: number, message: string, kind: FailureKind];

/** Sent when a tenant's job was slow. `returned` are the tenant's other jobs, which the worker will not run. */
export interface SlowReport {
  tenant: string;
  tookMs: number;
  returned: number[];
}

/** Posts a batch as one message, or item by item when some item cannot be cloned. */
export function postBatch<Item>(
  port: { postMessage(batch: Item[]): void },
  batch: Item[],
  onRefused: (item: Item, thrown: unknown) => void,
): void {
  try {
    port.postMessage(batch);
  } catch (thrown) {
    for (const item of batch) {
      if (batch.length === 1) onRefused(item, thrown);
      else postBatch(port, [item], onRefused);
    }
  }
}

export class SandboxError extends Error {
  override readonly name = "SandboxError";
  readonly kind: FailureKind;

  constructor(kind: FailureKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Whether the same task may succeed later. One that threw will throw again. */
export const isRetryable = (error: unknown): boolean => error instanceof SandboxError && error.kind !== "failed";
