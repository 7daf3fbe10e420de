// One schema, compiled by an ajv of its own so that no caller's schema can see or outlive another's.

import { _, Ajv, type CodeKeywordDefinition, type ValidateFunction } from "ajv";
import type { Fault } from "../../errors.ts";
import { explain } from "./explain.ts";
import type { Check, Node, Run } from "./node.ts";
import { readPattern } from "./pattern.ts";
import { substitute } from "./stand-ins.ts";
import { DEFINITIONS_ID, type Translation } from "./translate.ts";

const CHECKS: CodeKeywordDefinition = {
  keyword: "checks",
  error: { message: ({ params }) => _`${params.expected}` },
  code(context) {
    const { gen, data } = context;
    for (const check of context.schema as Check[]) {
      const expected = gen.const("expected", _`${gen.scopeValue("func", { ref: check })}(${data}, this)`);
      context.setParams({ expected });
      context.fail(_`${expected} !== undefined`);
    }
  },
};

export class Validator {
  readonly root: Node;
  readonly #ajv: Ajv;
  readonly #compiled = new Map<Node, ValidateFunction>();

  constructor({ root, definitions, recursive }: Translation) {
    this.root = root;
    this.#ajv = new Ajv({
      // Listing every error follows every branch of a union, which is exponential in a recursive schema.
      allErrors: !recursive,
      strict: false,
      meta: false,
      validateSchema: false,
      logger: false,
      ownProperties: true,
      passContext: true,
      inlineRefs: false,
      addUsedSchema: false,
      // The unrolled form misses a required property whose name is empty.
      loopRequired: 1,
      keywords: [CHECKS],
      code: {
        optimize: false,
        regExp: Object.assign((source: string) => readPattern(source), { code: "readPattern" }),
      },
    });
    if (definitions.length > 0) this.#ajv.addSchema({ definitions: { ...definitions } }, DEFINITIONS_ID);
  }

  /** Empty when `original` fits `node`, a part of this schema. */
  faults(original: unknown, node: Node = this.root): Fault[] {
    const substitution = substitute(original);
    if (!substitution) return [{ pointer: "", message: "has a number whose exponent is too large to check" }];
    const run: Run = {
      exact: substitution.exact,
      accepts: (inner, value) => this.#compile(inner).call(run, value),
    };
    const validate = this.#compile(node);
    if (validate.call(run, substitution.value)) return [];
    const errors = validate.errors ?? [];
    validate.errors = null;
    return explain(errors);
  }

  #compile(node: Node): ValidateFunction {
    let validate = this.#compiled.get(node);
    if (!validate) {
      validate = this.#ajv.compile(node);
      this.#compiled.set(node, validate);
    }
    return validate;
  }
}
