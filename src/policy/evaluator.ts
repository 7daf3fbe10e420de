// Runs a bundle's rules on an input, on the calling thread and with no time limit. The sandbox's worker calls this.

import * as opa from "@open-policy-agent/opa-wasm";
import { keepMembers, withMembers } from "../base/json/spans.ts";
import type { Task } from "../base/sandbox/protocol.ts";
import { BuiltinCalls } from "./calls.ts";
import type { Facts, PolicyInput } from "./input.ts";
import { missingLookupError, missingLookups, possibleLookups, recordedLookups } from "./lookups.ts";
import { type Ruling, readRuling } from "./ruling.ts";
import { ENTRYPOINT, type Program, type WasmInstance } from "./wasm/instance.ts";

interface Abi {
  opa_value_add_path(base: number, path: number, value: number): number;
  opa_eval_ctx_new(): number;
  opa_eval_ctx_set_input(context: number, value: number): void;
  opa_eval_ctx_set_data(context: number, value: number): void;
  opa_eval_ctx_set_entrypoint(context: number, id: number): void;
  eval(context: number): number;
}

/** Where an instance keeps its data, where its free heap starts, and the ids of its entrypoints. */
export interface HeapLayout {
  dataAddr: number;
  readonly dataHeapPtr: number;
  readonly entrypoints: Record<string, number>;
}

/** Far past the largest memory that an instance may have. */
const UNMAPPED_ADDRESS = 0x7000_0000;

/** For an input whose history is incomplete: why it is, and the text of the input without the history. */
function historyGapIn(inputText: string): { gap: string; rest: string } | undefined {
  if (!inputText.includes('"history_gap"')) return undefined;
  const input = withMembers(Buffer.from(inputText));
  const { history_gap: gap }: Facts = JSON.parse(keepMembers(input, (key) => key === "history_gap").toString());
  return gap === undefined ? undefined : { gap, rest: keepMembers(input, (key) => key !== "history").toString() };
}

/** Runs the rules on `input` plus an unreadable value at each path. Any failure counts as a trap, and damages the instance. */
function trapsOn(paths: string[][], machine: WasmInstance, layout: HeapLayout, input: Uint8Array): boolean {
  const abi = machine.instance.exports as unknown as Abi;
  try {
    machine.reserve(layout.dataHeapPtr, input.length);
    const value = machine.parse(input);
    for (const path of paths) {
      const steps = machine.parse(Buffer.from(JSON.stringify(path)));
      if (abi.opa_value_add_path(value, steps, UNMAPPED_ADDRESS) !== 0) return true;
    }
    const context = abi.opa_eval_ctx_new();
    abi.opa_eval_ctx_set_input(context, value);
    abi.opa_eval_ctx_set_data(context, layout.dataAddr);
    abi.opa_eval_ctx_set_entrypoint(context, layout.entrypoints[ENTRYPOINT] as number);
    abi.eval(context);
    return false;
  } catch {
    return true;
  }
}

interface Policy extends HeapLayout {
  evaluate(json: ArrayBuffer, entrypoint: string): { result: unknown }[];
}

// Exported by the package, but missing from its type declarations.
type Sdk = {
  default: { LoadedPolicy: new (wasm: object, memory: WebAssembly.Memory, minorVersion: number) => Policy };
};
const { LoadedPolicy } = (opa as unknown as Sdk).default;

/** From ABI 1.2 on, opa-wasm takes a short cut that runs the rules with no input at all if it cannot parse it. */
const CHECKED_ABI = 1;
/** WASM memory never shrinks, so an instance that a large input has grown by this much is let go. */
const MAX_GROWTH_BYTES = 64 * 1024 * 1024;
const LARGE_INPUT_BYTES = 16 * 1024;

const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89a-f]..)|.)/gi;

/** The WASM parser refuses half a surrogate pair, as in a message that was cut short. Go's reads it as U+FFFD. */
function encode(json: string): ArrayBuffer {
  const text = /\\ud/i.test(json) ? json.replace(ESCAPE, (whole, half) => (half ? "\ufffd" : whole)) : json;
  const bytes = Buffer.allocUnsafeSlow(Buffer.byteLength(text));
  bytes.write(text);
  return bytes.buffer;
}

interface Instance {
  calls: BuiltinCalls;
  policy: Policy;
}

export class Evaluator {
  readonly #program: Program;
  readonly #lookups: string[];
  readonly #hasRecord: boolean;
  #idle: Instance | undefined;
  #inputText = "";
  #unixMs: number | undefined;

  constructor(program: Program) {
    this.#program = program;
    this.#idle = this.#start();
    const entrypoints = Object.keys(this.#idle.policy.entrypoints);
    this.#hasRecord = entrypoints.some((entrypoint) => entrypoint.endsWith("/recorded"));
    // Under release 0.1.0's semantics, which have no `sites`, there were no lookups.
    const guesses = !this.#hasRecord && program.sites !== undefined;
    this.#lookups = guesses ? possibleLookups(program.content) : recordedLookups(entrypoints);
  }

  /** Throws when the rules do. */
  evaluate(inputText: string): Ruling {
    const ruling = this.#run(inputText);
    const incomplete = historyGapIn(inputText);
    if (incomplete && this.#looksAt([["history"]], incomplete.rest, ruling)) ruling.history_gap = incomplete.gap;
    const missing = missingLookups(this.#lookups, inputText);
    const readsAny = (names: string[]): boolean =>
      this.#looksAt(
        names.map((name) => ["lookups", name]),
        inputText,
        ruling,
      );
    if (missing.length > 0 && readsAny(missing)) {
      const read = this.#hasRecord ? (missing.find((name) => readsAny([name])) ?? missing.join(" or ")) : undefined;
      ruling.errors.push(missingLookupError(read));
    }
    return ruling;
  }

  /**
   * Whether the rules look at any of these paths, which the input lacks. They run again with each at an address outside
   * the WASM's memory, so that a look traps. A built-in that the gateway answers fails in place of trapping, so a new
   * failure counts too.
   */
  #looksAt(paths: string[][], inputText: string, ruling: Ruling): boolean {
    const instance = this.#take(inputText);
    const { calls, policy } = instance;
    const trapped = trapsOn(paths, calls.wasm, policy, new Uint8Array(encode(inputText)));
    const errors = calls.takeErrors();
    if (!trapped && errors.length === 0) this.#handBack(instance);
    return trapped || errors.some((error) => !ruling.errors.includes(error));
  }

  #run(inputText: string): Ruling {
    const instance = this.#take(inputText);
    const { calls, policy } = instance;
    const { wasm: machine } = calls;
    const input = encode(inputText);
    if (input.byteLength > LARGE_INPUT_BYTES) machine.reserve(policy.dataHeapPtr, input.byteLength);
    const [answer] = policy.evaluate(input, ENTRYPOINT);
    this.#handBack(instance);

    const ruling = readRuling(answer?.result);
    ruling.errors.push(...calls.takeErrors());
    return ruling;
  }

  /** A throw or a timeout damages an instance, so it is reused only after `#handBack`, which both skip. */
  #take(inputText: string): Instance {
    const instance = this.#idle ?? this.#start();
    this.#idle = undefined;
    this.#inputText = inputText;
    this.#unixMs = undefined;
    return instance;
  }

  #handBack(instance: Instance): void {
    this.#inputText = "";
    const { memory } = instance.calls.wasm;
    if (memory.buffer.byteLength - this.#program.memoryBytes < MAX_GROWTH_BYTES) this.#idle = instance;
  }

  #start(): Instance {
    const calls = new BuiltinCalls(this.#program, this.#clock);
    const policy = new LoadedPolicy(calls.wasm.instance, calls.wasm.memory, CHECKED_ABI);
    policy.dataAddr = this.#program.dataAddress;
    return { calls, policy };
  }

  readonly #clock = (): number => {
    this.#unixMs ??= (JSON.parse(this.#inputText) as PolicyInput).time.unix_ms;
    return this.#unixMs;
  };
}

export type RuleTasks = {
  /** `key` names a provided `Program`. */
  evaluateRules: Task<{ key: string; inputText: string }, Ruling>;
};

export function ruleTasks(): RuleTasks {
  // Weak, so that withdrawing a program frees its instance.
  const evaluators = new WeakMap<Program, Evaluator>();
  return {
    evaluateRules: ({ key, inputText }, provided) => {
      const program = provided.get(key) as Program;
      const evaluator = evaluators.get(program) ?? new Evaluator(program);
      evaluators.set(program, evaluator);
      return evaluator.evaluate(inputText);
    },
  };
}
