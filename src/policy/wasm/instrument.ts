// Rewrites a bundle's WASM so that the gateway sees each built-in that fails, and can answer in place of one.
//
// OPA compiles a call to `OPERANDS; call F; local.tee RESULT; i32.eqz; br_if`, where NULL means that it failed and the
// expression is undefined. The new code reaches the gateway through the imports `opa_builtinN(id, context, OPERANDS)`,
// with the position of the call in a list of sites as the id.

import { COMPILED_IN, CORRECTIONS } from "../builtins/registry.ts";
import {
  type AddedFunction,
  Binary,
  type Bytes,
  type FunctionBody,
  type Instruction,
  OP,
  readBody,
  signed,
  unsigned,
  YIELDS,
} from "./binary.ts";
import { type Condition, laterConditions } from "./conditions.ts";

/** A call of a built-in. */
export interface CallSite {
  builtin: string;
  /** The rule or function that makes it, as `data.countersign.block`. */
  rule: string;
  /** The address of the reason's text or code, where the rule's body adds a constant one to a set. */
  reason?: number;
  /** Set on a `walk` in an array comprehension, whose pairs must come in OPA's order. */
  sorted?: boolean;
}

/** The `context` of a call to the gateway. Only `answer` and `failure` are about a built-in. */
export const PURPOSE = { answer: 0, failure: 1, hash: 2, nextKey: 3 } as const;
/** What the gateway returns, in place of a value's address, to have the compiled-in code run. */
export const RUN_COMPILED_IN = 1;
/** An added export. It calls each compiled-in built-in that the rules use, with its two arguments as the operands. */
export const SELF_TEST = "countersign_self_test";

/** Gives the key after another in a collection, or the first after NULL. The gateway calls it too. */
const ITERATE = "opa_value_iter";
/** What `opa_value_type` gives for an object. Only a set's is higher. */
const OBJECT_TYPE = 6;

const RULE = /^(g\d+\.|eval$)/;
const HOST_CALL = /^opa_builtin\d$/;
/** What the code of rules calls besides built-ins. NULL from these is no failure. */
const RUNTIME = new RegExp(
  `^opa_(abort|runtime_error|println|null|boolean|string_terminated|mapping_lookup|memoize_(init|get|insert|push|pop)|${[
    "number_(int|ref|size)",
    "array(_with_cap|_append)?",
    "object(_insert)?",
    "set(_add)?",
    "value_(get|iter|compare|type|length|merge|shallow_copy|number_set_int)",
  ].join("|")})$`,
);
/** Functions that the base rules of release 0.1.0 call in place of two built-ins, after the input and the data. */
const STAND_INS = new Map([
  ["data.countersign.base.glob_match", "glob.match"],
  ["data.countersign.base.cidr_contains", "net.cidr_contains"],
]);

const ruleName = (symbol: string): string => symbol.replace(/^g\d+\./, "");
const bytesOf = (code: Instruction[]): number[] => code.flatMap(({ bytes }) => [...bytes]);
const constant = (value: number): number[] => [OP.const, ...signed(value)];

/** For each position, the last constant that its top-level block adds to a set or stores first in an object. */
function reasonsIn(code: Instruction[], nameOf: (index: number) => string): { reason?: number }[] {
  let [depth, body] = [0, {} as { reason?: number }];
  return code.map(({ op, arg }, at) => {
    if ((op === OP.block || op === OP.loop || op === OP.if) && depth++ === 0) body = {};
    if (op === OP.end) depth--;
    if (op !== OP.call) return body;
    const [before, value] = [code[at - 1], code[at + 4]];
    if (nameOf(arg) === "opa_set_add" && code[at + 1]?.op !== OP.get && before?.op === OP.const)
      body.reason = before.arg;
    if (nameOf(arg) === "opa_object" && code[at + 3]?.op === OP.const && value?.op === OP.const)
      body.reason = value.arg;
    return body;
  });
}

/** For each position, whether it is in an array comprehension: the block that follows a new empty array. */
function inArrayComprehension(code: Instruction[], nameOf: (index: number) => string): boolean[] {
  const blocks: boolean[] = [];
  return code.map(({ op }, at) => {
    if (op === OP.end) blocks.pop();
    if (op === OP.block || op === OP.loop || op === OP.if) {
      const made = code[at - 2];
      const followsArray = made?.op === OP.call && /^opa_array(_with_cap)?$/.test(nameOf(made.arg));
      blocks.push(followsArray || blocks.at(-1) === true);
    }
    return blocks.at(-1) === true;
  });
}

class Rewriter {
  readonly sites: CallSite[] = [];
  /** The compiled-in built-ins that are called, by function index. */
  readonly #called = new Set<number>();
  readonly #binary: Binary;
  readonly #hostNames: ReadonlyMap<number, string>;
  readonly #indexes: Map<string, number>;

  constructor(binary: Binary, hostNames: ReadonlyMap<number, string>) {
    this.#binary = binary;
    this.#hostNames = hostNames;
    this.#indexes = new Map(binary.functions.map(({ name }, index) => [name, index]));
  }

  rewrite(rule: string, { locals, code }: FunctionBody): Uint8Array[] {
    const conditionsAfter = rule === "eval" ? () => [] : laterConditions(code, this.#nameOf);
    const reasons = reasonsIn(code, this.#nameOf);
    const isOrdered = inArrayComprehension(code, this.#nameOf);
    const written = code.map(({ bytes }) => bytes);
    for (const [at, { op, arg: callee }] of code.entries()) {
      if (op !== OP.call) continue;
      const isSortedLoop = isOrdered[at] && this.#nameOf(callee) === ITERATE;
      if (!isSortedLoop && RUNTIME.test(this.#nameOf(callee))) continue;
      const start = at - (this.#binary.functions[callee]?.arity ?? 0);
      const [operands, [result, test, branch]] = [code.slice(start, at), code.slice(at + 1, at + 4)];
      const isChecked = result?.op === OP.tee && test?.op === OP.eqz && branch?.op === OP.brIf;
      if (!isChecked || !operands.every((operand) => operand.op === OP.get || operand.op === OP.const)) {
        throw new Error(`${rule} calls ${this.#nameOf(callee)} in an unknown way`);
      }
      const sorted = isOrdered[at] && COMPILED_IN.get(this.#nameOf(callee)) === "walk";
      const place = { rule, ...reasons[at], ...(sorted && { sorted }) };
      const call = isSortedLoop
        ? this.#nextKey(operands)
        : this.#onlyIf(conditionsAfter(at), this.#call(callee, operands, result.arg, place));
      written.fill(new Uint8Array(), start, at);
      written[at] = Uint8Array.from(call);
    }
    return [locals, ...written];
  }

  /** OPA's own hash differs between spellings of a number, so that a set with `0.30` does not hold `0.3`. */
  numberHash(): number[][] {
    return [[0], constant(0), constant(PURPOSE.hash), [OP.get, 0], this.#callOf("opa_builtin1"), [OP.end]];
  }

  selfTest(): AddedFunction {
    const RESULT = 2;
    const calls = [...this.#called].map((callee) => {
      const operands = Array.from({ length: this.#binary.functions[callee]?.arity ?? 0 }, (_, index) => {
        return { op: OP.get, arg: index % 2, bytes: Uint8Array.of(OP.get, index % 2) };
      });
      return [...this.#call(callee, operands, RESULT, { rule: SELF_TEST }), OP.drop];
    });
    // It has the type of `opa_builtin0`: two integers to one.
    const type = this.#binary.functions[this.#indexOf("opa_builtin0")]?.type ?? 0;
    return { name: SELF_TEST, type, body: [[1, 1, YIELDS.i32], ...calls, constant(0), [OP.end]] };
  }

  readonly #nameOf = (index: number): string => this.#binary.functions[index]?.name ?? "";

  #indexOf(name: string): number {
    const index = this.#indexes.get(name);
    if (index === undefined) throw new Error(`it lacks the function ${name}`);
    return index;
  }

  #callOf(name: string): number[] {
    return [OP.call, ...unsigned(this.#indexOf(name))];
  }

  /** The WASM goes through a set or an object in the order of its hash table, and `opa eval` in sorted order. */
  #nextKey(operands: Instruction[]): number[] {
    const [collection, both] = [bytesOf(operands.slice(0, 1)), bytesOf(operands)];
    const isHashed = [...collection, ...this.#callOf("opa_value_type"), ...constant(OBJECT_TYPE), OP.atLeast];
    const sorted = [...constant(0), ...constant(PURPOSE.nextKey), ...both, ...this.#callOf("opa_builtin2")];
    return [...isHashed, OP.if, YIELDS.i32, ...sorted, OP.else, ...both, ...this.#callOf(ITERATE), OP.end];
  }

  /** Code that leaves the call's result on the stack. */
  #call(callee: number, operands: Instruction[], result: number, place: Omit<CallSite, "builtin">): number[] {
    const symbol = this.#nameOf(callee);
    const original = [...bytesOf(operands), OP.call, ...unsigned(callee)];
    const toGateway = (id: number, purpose: number, given: Instruction[]): number[] => [
      ...constant(id),
      ...constant(purpose),
      ...bytesOf(given),
      ...this.#callOf(`opa_builtin${given.length}`),
    ];
    const site = (builtin: string): number => this.sites.push({ builtin, ...place }) - 1;

    const hosted = HOST_CALL.test(symbol)
      ? this.#hostNames.get(operands[0]?.arg ?? -1)
      : STAND_INS.get(ruleName(symbol));
    if (hosted) return toGateway(site(hosted), PURPOSE.answer, operands.slice(2));
    if (RULE.test(symbol)) return original;
    const builtin = COMPILED_IN.get(symbol);
    if (!builtin) throw new Error(`${place.rule} calls the unknown function ${symbol}`);

    this.#called.add(callee);
    const [id, local] = [site(builtin), unsigned(result)];
    const report = [...toGateway(id, PURPOSE.failure, operands), OP.drop];
    const run = [...original, OP.tee, ...local, OP.eqz, OP.if, YIELDS.nothing, ...report, OP.end];
    if (!CORRECTIONS.has(builtin) && !place.sorted) return [...run, OP.get, ...local];
    const ask = [...toGateway(id, PURPOSE.answer, operands), OP.tee, ...local, ...constant(RUN_COMPILED_IN), OP.eq];
    return [...ask, OP.if, YIELDS.nothing, ...run, OP.end, OP.get, ...local];
  }

  /** A body that is bound to be false makes no call, so that a rule about another tool cannot fail. */
  #onlyIf(conditions: Condition[], call: number[]): number[] {
    if (conditions.length === 0) return call;
    const tests = conditions.flatMap(({ path, oneOf }) => {
      const value = [OP.get, 0, ...path.flatMap((key) => [...constant(key), ...this.#callOf("opa_value_get")])];
      const equals = (wanted: number): number[] => [
        ...value,
        ...constant(wanted),
        ...this.#callOf("opa_value_compare"),
      ];
      return [...constant(0), ...oneOf.flatMap((wanted) => [...equals(wanted), OP.eqz, OP.or]), OP.and];
    });
    return [...constant(1), ...tests, OP.if, YIELDS.i32, ...call, OP.else, ...constant(0), OP.end];
  }
}

/** `hostNames` are the built-ins that the module imports, by id. Throws on code of any shape but OPA's known one. */
export function instrument(wasm: Buffer, hostNames: ReadonlyMap<number, string>): { wasm: Buffer; sites: CallSite[] } {
  const binary = new Binary(wasm);
  if (!binary.functions.some(({ name }) => name === "eval")) throw new Error("it lacks the function eval");
  const rewriter = new Rewriter(binary, hostNames);
  const bodies = new Map<number, Bytes[]>();
  for (const [index, { name, body }] of binary.functions.entries()) {
    if (body && RULE.test(name)) bodies.set(index, rewriter.rewrite(ruleName(name), readBody(body)));
    if (name === "opa_number_hash") bodies.set(index, rewriter.numberHash());
  }
  const iterate = binary.functions.findIndex(({ name }) => name === ITERATE);
  if (iterate < 0) throw new Error(`it lacks the function ${ITERATE}`);
  return { wasm: binary.write(bodies, rewriter.selfTest(), iterate), sites: rewriter.sites };
}
