// Checks callers' tool schemas, and values against them, in the sandbox. Answers about a schema are remembered.

import { LRUCache } from "lru-cache";
import type { ValidationIssue } from "../../base/errors.ts";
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
  readonly #answers = new LRUCache<string, ValidationIssue[]>({
    max: 20_000,
    maxSize: 16_000_000,
    sizeCalculation: (issues, key) => key.length + JSON.stringify(issues).length,
  });

  constructor(sandbox: Pick<Sandbox<SchemaTasks>, "run">) {
    this.#sandbox = sandbox;
  }

  /** Empty for a valid, self-contained schema. One that cannot be read within the time budget has a fault. */
  issues(schemaText: string, lane: string): Promise<ValidationIssue[]> | ValidationIssue[] {
    return this.#remembered(
      schemaText,
      () => this.#sandbox.run("schemaIssues", schemaText, lane),
      (timeout) => [{ pointer: "", message: `is too costly to check: it ${timeout.message}; simplify it` }],
    );
  }

  /** Empty when the arguments fit. Rejects with a `SandboxError` when that could not be decided. */
  validate(schemaText: string, argumentsText: string, lane: string): Promise<ValidationIssue[]> {
    return this.#sandbox.run("argumentIssues", [schemaText, argumentsText], lane);
  }

  /** The arguments of a binding that the schema certainly rules out. An invalid schema, or a timeout, rules out none. */
  rulesOut(
    schemaText: string,
    { target, fixed }: BoundArguments,
    lane: string,
  ): Promise<ValidationIssue[]> | ValidationIssue[] {
    if (target === undefined && Object.keys(fixed).length === 0) return [];
    const boundText = writeJson({ target, fixed });
    return this.#remembered(
      `${boundText}\n${schemaText}`,
      () => this.#sandbox.run("bindingIssues", [schemaText, boundText], lane),
      () => [],
    );
  }

  /** A timeout is not remembered, since the same check may finish in time later. */
  #remembered(
    question: string,
    ask: () => Promise<ValidationIssue[]>,
    onTimeout: (timeout: SandboxError) => ValidationIssue[],
  ): Promise<ValidationIssue[]> | ValidationIssue[] {
    const key = question.length > LONGEST_KEY ? digestOf(question) : question;
    return (
      this.#answers.get(key) ??
      ask().then(
        (issues) => {
          // A copy, since the key may be a slice that keeps a whole body in memory.
          this.#answers.set(structuredClone(key), issues);
          return issues;
        },
        (thrown) => {
          if (thrown instanceof SandboxError && thrown.kind === "timeout") return onTimeout(thrown);
          throw thrown;
        },
      )
    );
  }
}
