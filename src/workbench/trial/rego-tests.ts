// Runs `opa test`.

import { invalidBundle } from "../../policy/archive.ts";
import type { Stage } from "../stage.ts";
import type { OpaError } from "./reference.ts";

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
