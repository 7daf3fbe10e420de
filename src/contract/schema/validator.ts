// One schema, compiled by an ajv of its own so that no caller's schema can see or outlive another's.

import { _, Ajv, type CodeKeywordDefinition, type ValidateFunction } from "ajv";
import type { ValidationIssue } from "../../base/errors.ts";
import { explain } from "./explain.ts";
import type { Check, Node, Run } from "./node.ts";
import { readPattern } from "./pattern.ts";
import { substitute } from "./stand-ins.ts";
import type { Translation } from "./translate.ts";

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
