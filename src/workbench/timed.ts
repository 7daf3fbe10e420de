// Runs a bundle's rules on this thread, and stops those that run away.

import { createContext, Script } from "node:vm";
import { CountersignError, messageOf } from "../base/errors.ts";
import { Evaluator } from "../policy/evaluator.ts";
import { failedRuling, type Ruling } from "../policy/ruling.ts";
import type { Program } from "../policy/wasm/instance.ts";
import { batched } from "../store/batch.ts";

/** Far over the gateway's budget, so that only a runaway rule reaches it. */
const MAX_RULE_SECONDS = 5;
/** Starting a timer starts a thread, which costs more than most evaluations. Those that begin within this time share one. */
const SHARED_MS = 100;
const SHOWN_LENGTH = 300;

const script = new Script("work()");
const context = createContext({});

export type TimedEvaluator = (input: string) => Promise<Ruling>;

/** A timeout rejects, since a search would otherwise wait it out on each of thousands of calls. */
export function timedEvaluator(program: Program, subject: "rules" | "invariants"): TimedEvaluator {
  const evaluator = new Evaluator(program);
  return batched(async (inputs: string[]) => {
    const rulings: Ruling[] = [];
    context.work = (): void => {
      const until = performance.now() + SHARED_MS;
      do rulings.push(evaluator.evaluate(inputs[rulings.length] as string));
      while (rulings.length < inputs.length && performance.now() < until);
    };
    while (rulings.length < inputs.length) {
      try {
        script.runInContext(context, { timeout: MAX_RULE_SECONDS * 1000 + SHARED_MS });
      } catch (error) {
        const input = inputs[rulings.length];
        if (input === undefined) break;
        if ((error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT") throw stopped(subject, input);
        rulings.push(failedRuling(`the ${subject} failed: ${messageOf(error)}`));
      }
    }
    return rulings;
  });
}

function stopped(subject: string, input: string): CountersignError {
  const { name, arguments: args } = JSON.parse(input).call;
  const call = `${name} ${JSON.stringify(args)}`.slice(0, SHOWN_LENGTH);
  return new CountersignError("limit_exceeded", `The ${subject} were stopped after ${MAX_RULE_SECONDS} s on ${call}`);
}
