// Checks callers' tool schemas, and values against them, in the sandbox. Answers about a schema are remembered.

import { LRUCache } from "lru-cache";
import type { Fault } from "../../base/errors.ts";
import { digestOf } from "../../base/json/canonical.ts";
import { writeJson } from "../../base/json/value.ts";
import { type Sandbox, SandboxError } from "../../base/sandbox/sandbox.ts";
import type { BoundArguments } from "./binding.ts";
import type { SchemaTasks } from "./tasks.ts";

/** V8 hashes a longer string by its length alone. */
const LONGEST_KEY = 16_000;

/** Schemas and arguments are JSON text. Returned lists are shared, and must not be changed. */
export class SchemaChecker {
  readonly #sandbox: Pick<Sandbox<SchemaTasks>, "run">;
  readonly #answers = new LRUCache<string, Fault[]>({
    max: 20_000,
    maxSize: 16_000_000,
    sizeCalculation: (faults, key) => key.length + JSON.stringify(faults).length,
  });

  constructor(sandbox: Pick<Sandbox<SchemaTasks>, "run">) {
    this.#sandbox = sandbox;
  }

  /** Empty for a valid, self-contained schema. One that cannot be read within the time budget has a fault. */
  faults(schemaText: string, lane: string): Promise<Fault[]> | Fault[] {
    return this.#remembered(
      schemaText,
      () => this.#sandbox.run("schemaFaults", schemaText, lane),
      (timeout) => [{ pointer: "", message: `is too costly to check: it ${timeout.message}; simplify it` }],
    );
  }

  /** Empty when the arguments fit. Rejects with a `SandboxError` when that could not be decided. */
  validate(schemaText: string, argumentsText: string, lane: string): Promise<Fault[]> {
    return this.#sandbox.run("argumentFaults", [schemaText, argumentsText], lane);
  }

  /** The arguments of a binding that the schema certainly rules out. An invalid schema, or a timeout, rules out none. */
  rulesOut(schemaText: string, { target, fixed }: BoundArguments, lane: string): Promise<Fault[]> | Fault[] {
    if (target === undefined && Object.keys(fixed).length === 0) return [];
    const boundText = writeJson({ target, fixed });
    return this.#remembered(
      `${boundText}\n${schemaText}`,
      () => this.#sandbox.run("bindingFaults", [schemaText, boundText], lane),
      () => [],
    );
  }

  /** A timeout is not remembered, since the same check may finish in time later. */
  #remembered(
    question: string,
    ask: () => Promise<Fault[]>,
    onTimeout: (timeout: SandboxError) => Fault[],
  ): Promise<Fault[]> | Fault[] {
    const key = question.length > LONGEST_KEY ? digestOf(question) : question;
    return (
      this.#answers.get(key) ??
      ask().then(
        (faults) => {
          // A copy, since the key may be a slice that keeps a whole body in memory.
          this.#answers.set(structuredClone(key), faults);
          return faults;
        },
        (thrown) => {
          if (thrown instanceof SandboxError && thrown.kind === "timeout") return onTimeout(thrown);
          throw thrown;
        },
      )
    );
  }
}
