import type { Limits } from "../config/limits.ts";
import type { Log } from "../log.ts";
import { packagePath } from "../paths.ts";
import { Sandbox } from "../sandbox/sandbox.ts";
import type { JudgeTasks } from "./worker.ts";

/** A thread for tool schemas and rules. */
export function openSandbox({ judge_ms }: Pick<Limits, "judge_ms">, log: Log): Sandbox<JudgeTasks> {
  return new Sandbox({ entry: packagePath("dist/judge/worker.js"), budgetMs: judge_ms, log });
}
