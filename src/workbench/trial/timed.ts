// Runs rules on this thread, and stops those that would never end.

import { createContext, Script } from "node:vm";
import { CountersignError, messageOf } from "../../base/errors.ts";
import type { Evaluator } from "../../policy/evaluator.ts";
import { failedRuling, type Ruling } from "../../policy/ruling.ts";

/** Far over the gateway's budget, so that only a runaway rule reaches it. */
const MAX_RULE_SECONDS = 5;
const SHOWN_LENGTH = 300;

const script = new Script("work()");
const context = createContext({});

/** A timeout throws, since a search would otherwise wait it out on each of thousands of calls. */
export function ruleOn(evaluator: Evaluator, input: string, subject: "rules" | "invariants"): Ruling {
  context.work = (): Ruling => evaluator.evaluate(input);
  try {
    return script.runInContext(context, { timeout: MAX_RULE_SECONDS * 1000 });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") {
      return failedRuling(`the ${subject} failed: ${messageOf(error)}`);
    }
    const { name, arguments: args } = JSON.parse(input).call;
    const call = `${name} ${JSON.stringify(args)}`.slice(0, SHOWN_LENGTH);
    throw new CountersignError("limit_exceeded", `The ${subject} were stopped after ${MAX_RULE_SECONDS} s on ${call}`);
  }
}
