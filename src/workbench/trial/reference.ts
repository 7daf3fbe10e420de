// Runs inputs on OPA's Go engine, which checks the gateway's answers and gives the line of a built-in that fails.

import { invalidBundle } from "../../policy/archive.ts";
import type { PolicyInput } from "../../policy/input.ts";
import { type Ruling, readRuling } from "../../policy/ruling.ts";
import type { Stage } from "../stage.ts";

export type Reference = { ruling: Ruling } | { error: string };

export interface OpaError {
  code?: string;
  message: string;
  location?: { file: string; row: number };
}

const FLAGS = ["--bundle", ".", "--stdin-input", "--strict-builtin-errors", "--format", "json", "--timeout", "60s"];
const EACH = `[decisions |
  some [given, now] in input
  decisions := [decision | decision := data.countersign.decision with input as given with time.now_ns as now]
]`;

export function describeOpaError(stage: Stage, { message, location }: OpaError): string {
  return stage.restorePaths(location?.file ? `${location.file}:${location.row}: ${message}` : message);
}

export const withClock = (input: string): string =>
  `[${input},${BigInt((JSON.parse(input) as PolicyInput).time.unix_ms) * 1_000_000n}]`;

/** One run for all, halved while an error stops it, since an error does not say which input it came from. */
export async function referenceRulings(stage: Stage, inputs: string[]): Promise<Reference[]> {
  if (inputs.length === 0) return [];
  const { ok, stdout, stderr } = await stage.opa(["eval", ...FLAGS, EACH], `[${inputs.map(withClock).join(",")}]`);
  if (!stdout.startsWith("{")) throw invalidBundle(stage.restorePaths(stdout + stderr).trim());
  const { result, errors } = JSON.parse(stdout);
  if (ok)
    return (result[0].expressions[0].value as unknown[][]).map(([decision]) => ({ ruling: readRuling(decision) }));
  if (errors[0].code === "eval_cancel_error") throw invalidBundle("opa eval was stopped after 60 s on the cases.");
  if (inputs.length === 1) return [{ error: describeOpaError(stage, errors[0]) }];
  const half = Math.ceil(inputs.length / 2);
  return [
    ...(await referenceRulings(stage, inputs.slice(0, half))),
    ...(await referenceRulings(stage, inputs.slice(half))),
  ];
}
