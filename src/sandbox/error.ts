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
