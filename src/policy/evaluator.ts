// Runs one bundle on inputs, on this thread and with no time limit.

import * as opa from "@open-policy-agent/opa-wasm";
import { BuiltinCalls } from "./calls.ts";
import { historyGapIn, type Layout, trapsOnHistory } from "./history-probe.ts";
import type { PolicyInput } from "./input.ts";
import { type Ruling, readRuling } from "./ruling.ts";
import { ENTRYPOINT, type Program } from "./wasm/instance.ts";

interface Policy extends Layout {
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
  #idle: Instance | undefined;
  #inputText = "";
  #unixMs: number | undefined;

  constructor(program: Program) {
    this.#program = program;
    this.#idle = this.#start();
  }

  /** Throws when the rules do. */
  evaluate(inputText: string): Ruling {
    const ruling = this.#run(inputText);
    const incomplete = historyGapIn(inputText);
    if (incomplete && this.#evaluatesHistory(incomplete.rest, ruling)) ruling.history_gap = incomplete.gap;
    return ruling;
  }

  /** A built-in that the host answers does not trap on the history. It fails, where it did not in `ruling`. */
  #evaluatesHistory(withoutHistory: string, ruling: Ruling): boolean {
    const instance = this.#take(withoutHistory);
    const { calls, policy } = instance;
    const trapped = trapsOnHistory(calls.machine, policy, new Uint8Array(encode(withoutHistory)));
    const errors = calls.takeErrors();
    if (!trapped && errors.length === 0) this.#handBack(instance);
    return trapped || errors.some((error) => !ruling.errors.includes(error));
  }

  #run(inputText: string): Ruling {
    const instance = this.#take(inputText);
    const { calls, policy } = instance;
    const { machine } = calls;
    const input = encode(inputText);
    if (input.byteLength > LARGE_INPUT_BYTES) machine.reserve(policy.dataHeapPtr, input.byteLength);
    const [answer] = policy.evaluate(input, ENTRYPOINT);
    this.#handBack(instance);

    const ruling = readRuling(answer?.result);
    ruling.errors.push(...calls.takeErrors());
    return ruling;
  }

  /** A throw or an interrupt damages the instance. Both skip the line that hands it back. */
  #take(inputText: string): Instance {
    const instance = this.#idle ?? this.#start();
    this.#idle = undefined;
    this.#inputText = inputText;
    this.#unixMs = undefined;
    return instance;
  }

  #handBack(instance: Instance): void {
    this.#inputText = "";
    const { memory } = instance.calls.machine;
    if (memory.buffer.byteLength - this.#program.memoryBytes < MAX_GROWTH_BYTES) this.#idle = instance;
  }

  #start(): Instance {
    const calls = new BuiltinCalls(this.#program, this.#clock);
    const policy = new LoadedPolicy(calls.machine.instance, calls.machine.memory, CHECKED_ABI);
    policy.dataAddr = this.#program.dataAddress;
    return { calls, policy };
  }

  readonly #clock = (): number => {
    this.#unixMs ??= (JSON.parse(this.#inputText) as PolicyInput).time.unix_ms;
    return this.#unixMs;
  };
}
