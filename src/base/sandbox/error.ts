// Why a sandboxed task gave no output.

import type { FailureKind } from "./protocol.ts";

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
