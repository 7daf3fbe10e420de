// The rules' side of the sandbox worker.

import type { Task } from "../base/sandbox/protocol.ts";
import { Evaluator } from "./evaluator.ts";
import type { Ruling } from "./ruling.ts";
import type { Program } from "./wasm/instance.ts";

export type RuleTasks = {
  /** `key` names a provided `Program`. */
  evaluateRules: Task<{ key: string; inputText: string }, Ruling>;
};

export function ruleTasks(): RuleTasks {
  // Weak, so that withdrawing a program frees its instance.
  const evaluators = new WeakMap<Program, Evaluator>();
  return {
    evaluateRules: ({ key, inputText }, provided) => {
      const program = provided.get(key) as Program;
      const evaluator = evaluators.get(program) ?? new Evaluator(program);
      evaluators.set(program, evaluator);
      return evaluator.evaluate(inputText);
    },
  };
}
