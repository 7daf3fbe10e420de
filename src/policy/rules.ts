// Runs a bundle's rules in the sandbox, off the main thread and under the time budget.

import { LRUCache } from "lru-cache";
import { messageOf } from "../base/errors.ts";
import { isRetryable } from "../base/sandbox/protocol.ts";
import type { Sandbox } from "../base/sandbox/sandbox.ts";
import type { Bundle } from "./bundle.ts";
import type { RuleTasks } from "./evaluator.ts";
import { failedRuling, type Ruling } from "./ruling.ts";

/** The active bundle, those of the profiles, and a few older ones. */
const MAX_BUNDLES = 64;

type RuleSandbox = Pick<Sandbox<RuleTasks>, "run" | "provide" | "withdraw">;

export class Rules {
  readonly #sandbox: RuleSandbox;
  readonly #provided: LRUCache<string, true>;

  constructor(sandbox: RuleSandbox) {
    this.#sandbox = sandbox;
    this.#provided = new LRUCache({ max: MAX_BUNDLES, dispose: (_value, key) => sandbox.withdraw(key) });
  }

  /** Never rejects: a throw, a timeout or an undefined result is a ruling with an error. */
  evaluate(bundle: Bundle, inputText: string, lane: string): Promise<Ruling> {
    const key = `${bundle.semantics} ${bundle.digest}`;
    if (!this.#provided.get(key)) {
      this.#provided.set(key, true);
      this.#sandbox.provide(key, bundle.program);
    }
    return this.#sandbox.run("evaluateRules", { key, inputText }, lane).catch((error: unknown) => ({
      ...failedRuling(`the rules failed: ${messageOf(error)}`),
      ...(isRetryable(error) && { retryable: true }),
    }));
  }
}
