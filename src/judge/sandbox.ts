import type { Log } from "../base/log.ts";
import { packagePath } from "../base/package.ts";
import { Sandbox } from "../base/sandbox/sandbox.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { JudgeTasks } from "./worker.ts";

/** A thread for tool schemas and rules. */
export function openSandbox({ judge_ms }: Pick<Limits, "judge_ms">, log: Log): Sandbox<JudgeTasks> {
  return new Sandbox({ entry: packagePath("dist/judge/worker.js"), budgetMs: judge_ms, log });
}
