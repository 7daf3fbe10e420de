// Answers the calls of built-ins that come out of one WASM instance, and collects their failures.

import { messageOf } from "../base/errors.ts";
import { ExactNumber } from "../base/json/value.ts";
import { sortedWalk } from "./builtins/collections.ts";
import { CORRECTIONS, HOST_BUILTINS } from "./builtins/registry.ts";
import { compareValues, type Operands, typeOf, UNCORRECTED, type Value, writeValue } from "./builtins/value.ts";
import { type HostCall, type Program, WasmInstance } from "./wasm/instance.ts";
import { type CallSite, PURPOSE, RUN_COMPILED_IN, SELF_TEST } from "./wasm/instrument.ts";

const MAX_ERRORS = 5;
const MAX_ERROR_LENGTH = 300;
const MAX_REASON_LENGTH = 80;

const OPERATORS: Record<string, string> = {
  ...{ lt: "<", lte: "<=", gt: ">", gte: ">=", plus: "+", minus: "-", mul: "*", div: "/", rem: "%", and: "&", or: "|" },
  "internal.template_string": "a template string",
};
/** Built-ins that accept null, so that the self-test cannot make them fail with it. */
const TAKES_NULL = /(^|\.)is_|^(equal|neq|internal\.member_\d|json\.marshal|to_number|type_name|walk)$/;
const SAMPLES: Value[] = [null, true, new ExactNumber("1.5"), "é", [], new Map(), new Set()];

const double = new DataView(new ArrayBuffer(8));

function hashOf(number: number): number {
  // Adding zero turns -0 into 0.
  double.setFloat64(0, number + 0);
  const mixed = Math.imul(double.getInt32(0) ^ Math.imul(double.getInt32(4), 0x85ebca6b), 0x9e3779b1);
  return mixed ^ (mixed >>> 16);
}

export class BuiltinCalls {
  readonly wasm: WasmInstance;
  readonly #sites: CallSite[] | undefined;
  readonly #clock: () => number;
  readonly #errors = new Set<string>();
  readonly #failed = new Set<CallSite>();
  /** For each collection that a loop is going through, the key that follows each key. All are addresses. */
  readonly #loops = new Map<number, Map<number, number>>();

  constructor(program: Program, clock: () => number) {
    this.#sites = program.sites;
    this.#clock = clock;
    this.wasm = new WasmInstance(program, this.#call);
  }

  /** Ends an evaluation, and gives the failures of its built-ins. */
  takeErrors(): string[] {
    if (this.#loops.size > 0) this.#loops.clear();
    if (this.#failed.size === 0) return [];
    const errors = [...this.#errors];
    this.#errors.clear();
    this.#failed.clear();
    return errors;
  }

  /** Throws unless values are read rightly, and each compiled-in built-in that is used is seen to fail on a null. */
  selfTest(): void {
    const { wasm } = this;
    const addresses = SAMPLES.map((sample) => {
      const address = wasm.store(sample);
      if (wasm.typeAt(address) === typeOf(sample) && writeValue(wasm.valueAt(address)) === writeValue(sample)) {
        return address;
      }
      throw new Error(`it keeps a value of type ${typeOf(sample)} in an unknown way`);
    });
    wasm.selfTest(...(addresses as [number, number]));
    const unseen = this.#sites?.find(
      (site) => site.rule === SELF_TEST && !TAKES_NULL.test(site.builtin) && !this.#failed.has(site),
    );
    if (unseen) throw new Error(`a failure of ${unseen.builtin} that was planted in it went unreported`);
  }

  /** A failure is recorded and not thrown, so that the other rules still run and their blocks count. */
  readonly #call: HostCall = (id, purpose, ...addresses) => {
    const { wasm } = this;
    if (purpose === PURPOSE.hash) return hashOf(Number(wasm.valueAt(addresses[0] ?? 0)));
    if (purpose === PURPOSE.nextKey) return this.#nextKey(addresses[0] ?? 0, addresses[1] ?? 0);
    const site = this.#sites?.[id] ?? { builtin: wasm.builtins.get(id) ?? "", rule: "" };
    const operands: Operands = {
      typeAt: (index) => wasm.typeAt(addresses[index] ?? 0),
      at: (index) => wasm.valueAt(addresses[index] ?? 0),
      all: () => addresses.map((address) => wasm.valueAt(address)),
    };
    let answer: unknown;
    try {
      if (purpose === PURPOSE.failure) {
        throw new Error(`it failed on (${addresses.map((address) => wasm.typeAt(address)).join(", ")})`);
      }
      answer = this.#answer(site, operands);
    } catch (error) {
      this.#note(site, messageOf(error));
    }
    if (answer === UNCORRECTED) return RUN_COMPILED_IN;
    return answer === undefined ? 0 : wasm.store(answer);
  };

  #nextKey(collection: number, previous: number): number {
    if (previous === 0) {
      const keys = this.wasm.keysAt(collection).map((address) => ({ address, key: this.wasm.valueAt(address) }));
      keys.sort((a, b) => compareValues(a.key, b.key));
      this.#loops.set(collection, new Map(keys.map(({ address }, at) => [keys[at - 1]?.address ?? 0, address])));
    }
    return this.#loops.get(collection)?.get(previous) ?? 0;
  }

  #answer(site: CallSite, operands: Operands): unknown {
    if (site.sorted) return [...sortedWalk(operands.at(0))];
    const correction = this.#sites && CORRECTIONS.get(site.builtin);
    const answer = correction ? correction(operands, (message) => this.#note(site, message)) : UNCORRECTED;
    const hosted = answer === UNCORRECTED && HOST_BUILTINS.get(site.builtin);
    return hosted ? hosted(operands.all(), this.#clock) : answer;
  }

  #note(site: CallSite, message: string): void {
    const isKnown = this.#failed.has(site);
    this.#failed.add(site);
    if (isKnown || this.#errors.size >= MAX_ERRORS) return;
    const reason = site.reason === undefined ? undefined : this.wasm.valueAt(site.reason);
    const label = typeof reason === "string" ? ` ${JSON.stringify(reason.slice(0, MAX_REASON_LENGTH))}` : "";
    const place = site.rule && `, in the rule ${site.rule}${label}`;
    this.#errors.add(`${OPERATORS[site.builtin] ?? site.builtin}: ${message.slice(0, MAX_ERROR_LENGTH)}${place}`);
  }
}
