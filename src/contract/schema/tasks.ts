// The sandbox's tasks on callers' schemas. Everything here runs in the worker, under the time budget.

import { LRUCache } from "lru-cache";
import type { Fault } from "../../errors.ts";
import { readJson } from "../../json/read.ts";
import type { Task } from "../../sandbox/protocol.ts";
import { type BoundArguments, ruledOut } from "./binding.ts";
import { translate } from "./translate.ts";
import { Validator } from "./validator.ts";

/** Inputs are JSON text, which crosses threads fastest and keeps long numbers exact. */
export type SchemaTasks = {
  schemaFaults: Task<string, Fault[]>;
  argumentFaults: Task<[schemaText: string, argumentsText: string], Fault[]>;
  bindingFaults: Task<[schemaText: string, boundText: string], Fault[]>;
};

/** A translated schema can fail to compile only by its size, so smaller ones wait until their tool is called. */
const SURE_TO_COMPILE = 150;

function newCache(): LRUCache<string, Validator> {
  return new LRUCache({ max: 2000, maxSize: 4_000_000, sizeCalculation: (_, text) => text.length });
}

export function schemaTasks(): SchemaTasks {
  let validators = newCache();

  const validatorOf = (text: string): Validator | undefined => {
    const known = validators.get(text);
    if (known) return known;
    const translation = translate(readJson(text).value);
    if (translation.faults.length > 0) return undefined;
    const validator = new Validator(translation);
    validators.set(text, validator);
    return validator;
  };

  const schemaFaults = (text: string): Fault[] => {
    try {
      const { faults, subschemas } = translate(readJson(text).value);
      if (faults.length === 0 && subschemas > SURE_TO_COMPILE) validatorOf(text)?.faults({});
      return faults;
    } catch (thrown) {
      if (!(thrown instanceof RangeError)) throw thrown;
      return [{ pointer: "", message: "is too large or too deeply nested to compile; simplify it" }];
    }
  };

  // An interrupt can land inside the cache's own bookkeeping.
  const recover = (): void => {
    validators = newCache();
  };

  const tasks: SchemaTasks = {
    schemaFaults,
    argumentFaults: ([schema, text]) =>
      validatorOf(schema)?.faults(readJson(text).value) ?? [
        { pointer: "", message: "cannot be checked, because the schema is invalid" },
      ],
    bindingFaults: ([schema, text]) => {
      const validator = validatorOf(schema);
      return validator ? ruledOut(validator, readJson(text).value as BoundArguments) : [];
    },
  };
  for (const task of Object.values(tasks)) task.recover = recover;
  return tasks;
}
