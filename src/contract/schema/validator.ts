// One schema, compiled by an ajv of its own so that no caller's schema can see or outlive another's.

import { _, Ajv, type CodeKeywordDefinition, type ValidateFunction } from "ajv";
import type { ValidationIssue } from "../../base/errors.ts";
import { ExactNumber, isObject } from "../../base/json/value.ts";
import { isNumeric, isWhole, type Numeric, partsOf } from "./decimal.ts";
import { explain } from "./explain.ts";
import type { Check, Node, Run } from "./node.ts";
import { readPattern } from "./node.ts";
import type { Translation } from "./translate.ts";

/** Past this, an exponent is itself rounded. */
const MAX_EXPONENT = 1e15;

export interface Substitution {
  value: unknown;
  exact(value: unknown): unknown;
}

function mapNumbers(value: unknown, replace: (number: Numeric) => Numeric): unknown {
  if (isNumeric(value)) return replace(value);
  if (Array.isArray(value)) return value.map((item) => mapNumbers(item, replace));
  if (!isObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, mapNumbers(member, replace)]));
}

function someNumber(value: unknown, test: (number: Numeric) => boolean): boolean {
  if (isNumeric(value)) return test(value);
  return typeof value === "object" && value !== null && Object.values(value).some((inner) => someNumber(inner, test));
}

/** Nothing, if some number is beyond exact arithmetic. */
function substitute(original: unknown): Substitution | undefined {
  if (!someNumber(original, (number) => number instanceof ExactNumber))
    return { value: original, exact: (same) => same };
  if (someNumber(original, (number) => Math.abs(partsOf(number).exponent) > MAX_EXPONENT)) return undefined;
  const numbers: Numeric[] = [];
  return {
    value: mapNumbers(original, (number) => numbers.push(number) - (isWhole(number) ? 1 : 0.5)),
    exact: (part) => mapNumbers(part, (standIn) => numbers[Math.floor(Number(standIn))] as Numeric),
  };
}

const CHECKS: CodeKeywordDefinition = {
  keyword: "checks",
  error: { message: "fails a check", params: ({ params }) => _`{failure: ${params.failure}}` },
  code(context) {
    const { gen, data } = context;
    for (const check of context.schema as Check[]) {
      const failure = gen.const("failure", _`${gen.scopeValue("func", { ref: check })}(${data}, this)`);
      context.setParams({ failure });
      context.fail(_`${failure} !== undefined`);
    }
  },
};

function newAjv(allErrors: boolean): Ajv {
  return new Ajv({
    allErrors,
    strict: false,
    meta: false,
    validateSchema: false,
    logger: false,
    ownProperties: true,
    passContext: true,
    addUsedSchema: false,
    // The unrolled form misses a required property whose name is empty.
    loopRequired: 1,
    keywords: [CHECKS],
    code: { optimize: false, regExp: Object.assign((source: string) => readPattern(source), { code: "readPattern" }) },
  });
}

/** Safe to use again after an interrupt, and keeps what it had compiled by then. */
export class Validator {
  readonly root: Node;
  readonly large: Node[];
  readonly #listsAll: boolean;
  readonly #compiled = new Map<Node, ValidateFunction>();
  #idleAjv: Ajv | undefined;

  constructor({ root, large, recursive }: Translation) {
    this.root = root;
    this.large = large;
    // Listing every error follows every branch of a union, which is exponential in a recursive schema.
    this.#listsAll = !recursive;
  }

  /** Empty when `original` fits `node`, a part of this schema. */
  issues(original: unknown, node: Node = this.root): ValidationIssue[] {
    const substitution = substitute(original);
    if (!substitution) return [{ pointer: "", message: "has a number whose exponent is too large to check" }];
    const run: Run = {
      exact: substitution.exact,
      listsAll: this.#listsAll,
      errors: (part, value) => {
        const validate = this.#compile(part);
        if (validate.call(run, value)) return undefined;
        const errors = validate.errors ?? [];
        validate.errors = null;
        return errors;
      },
    };
    const errors = run.errors(node, substitution.value);
    return errors ? explain(errors) : [];
  }

  #compile(node: Node): ValidateFunction {
    const known = this.#compiled.get(node);
    if (known) return known;
    // Taken while in use, so that an ajv interrupted halfway is never used again.
    const ajv = this.#idleAjv ?? newAjv(this.#listsAll);
    this.#idleAjv = undefined;
    const validate = ajv.compile(node);
    this.#idleAjv = ajv;
    this.#compiled.set(node, validate);
    return validate;
  }
}
