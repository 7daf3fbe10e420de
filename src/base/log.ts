// Structured logs on standard error. Lines carry ids and codes: never keys, prompts or arguments.

import { type Logger, pino } from "pino";
import { CountersignError, messageOf } from "./errors.ts";

export type Log = Logger;

/** The root cause alone, because a failed query's own message quotes its parameters. */
function describeError(thrown: unknown): object {
  let root = thrown;
  while (root instanceof Error && root.cause !== undefined) root = root.cause;
  return {
    ...(thrown instanceof CountersignError && { code: thrown.code }),
    message: messageOf(root),
    ...(root instanceof Error && !(thrown instanceof CountersignError) && { stack: root.stack }),
  };
}

/** Pass a thrown value as `err`. */
export function createLog(level: string, destination: { write(line: string): void } = process.stderr): Log {
  return pino({ level, base: null, serializers: { err: describeError } }, destination);
}
