// Runs OPA's Go engine: `opa test` on Rego tests, and `opa eval` on the inputs of cases, to check the gateway's answers.

import { invalidBundle } from "../../policy/archive.ts";
import type { PolicyInput } from "../../policy/input.ts";
import { type Ruling, readRuling } from "../../policy/ruling.ts";
import type { Stage } from "../stage.ts";

export type OpaEvaluation = { ruling: Ruling } | { error: string };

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

/** Evaluates all inputs in one run. An error does not name its input, so a failed run is bisected. */
export async function referenceRulings(stage: Stage, inputs: string[]): Promise<OpaEvaluation[]> {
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

export interface RegoResult {
  name: string;
  location: { file: string; row: number };
  fail?: boolean;
  skip?: boolean;
  error?: OpaError;
  /** What it printed, in base 64. */
  output?: string;
  sub_results?: Record<string, RegoResult>;
}

export async function runOpaTest(stage: Stage): Promise<RegoResult[]> {
  const { ok, stdout, stderr } = await stage.opa(["test", "--bundle", ".", "--format", "json", "--timeout", "60s"]);
  if (!ok && !stdout.startsWith("[")) throw invalidBundle(stage.restorePaths(stdout + stderr).trim());
  return JSON.parse(stdout || "null") ?? [];
}

export const printedBy = ({ output = "" }: RegoResult): string[] =>
  Buffer.from(output, "base64").toString().split("\n").filter(Boolean);
