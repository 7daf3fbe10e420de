// The sandbox's tasks on callers' schemas. Everything here runs in the worker, under the time budget.

import { LRUCache } from "lru-cache";
import type { ValidationIssue } from "../../base/errors.ts";
import { readJson } from "../../base/json/read.ts";
import type { Task } from "../../base/sandbox/protocol.ts";
import { type BoundArguments, ruledOut } from "./binding.ts";
import { type Translation, translate } from "./translate.ts";
import { Validator } from "./validator.ts";

/** Inputs are JSON text, which crosses threads fastest and keeps long numbers exact. */
export type SchemaTasks = {
  schemaIssues: Task<string, ValidationIssue[]>;
  argumentIssues: Task<[schemaText: string, argumentsText: string], ValidationIssue[]>;
  bindingIssues: Task<[schemaText: string, boundText: string], ValidationIssue[]>;
};

const INVALID_SCHEMA: ValidationIssue = { pointer: "", message: "cannot be checked, because the schema is invalid" };
const TOO_LARGE: ValidationIssue = {
  pointer: "",
  message: "is too large or too deeply nested to compile; simplify it",
};

function newCache(): LRUCache<string, Validator> {
  return new LRUCache({ max: 1000, maxSize: 4_000_000, sizeCalculation: (_, text) => text.length });
}

export function schemaTasks(): SchemaTasks {
  let idleCache: LRUCache<string, Validator> | undefined;

  /** Nothing for an invalid schema. The cache is taken while in use, so one that an interrupt tore is dropped. */
  const validatorOf = (text: string, known?: Translation): Validator | undefined => {
    const cache = idleCache ?? newCache();
    idleCache = undefined;
    const cached = cache.get(text);
    idleCache = cache;
    if (cached) return cached;
    const translation = known ?? translate(readJson(text).value);
    if (translation.issues.length > 0) return undefined;
    const validator = new Validator(translation);
    idleCache = undefined;
    idleCache = cache.set(text, validator);
    return validator;
  };

  return {
    schemaIssues(text) {
      try {
        const translation = translate(readJson(text).value);
        const validator = translation.large.length > 0 ? validatorOf(text, translation) : undefined;
        // V8 finishes compiling a function only when it first runs.
        for (const part of validator?.large ?? []) validator?.issues(null, part);
        return translation.issues;
      } catch (thrown) {
        if (thrown instanceof RangeError) return [TOO_LARGE];
        throw thrown;
      }
    },
    argumentIssues: ([schema, text]) => validatorOf(schema)?.issues(readJson(text).value) ?? [INVALID_SCHEMA],
    bindingIssues([schema, text]) {
      const validator = validatorOf(schema);
      return validator ? ruledOut(validator, readJson(text).value as BoundArguments) : [];
    },
  };
}
