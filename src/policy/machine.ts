// One instance of a bundle's WASM, with bounded memory. The imports are linked here and not by opa-wasm's loader,
// whose `sprintf` and `regex.split` cannot be replaced and whose calls lose sets and large numbers.

import { writeJson } from "../json/value.ts";
import { readValue, type Value } from "./builtins/value.ts";

export const ENTRYPOINT = "countersign/decision";

/** A module and the memory that it starts with. */
export interface Image {
  module: WebAssembly.Module;
  memoryBytes: number;
  content: Uint8Array;
}

/** What a worker needs to run a bundle. The data is already parsed, so that no call's time budget pays for that. */
export interface Program extends Image {
  dataAddress: number;
}

/** Answers a built-in with JSON, or with undefined to leave the expression undefined. */
export type HostCall = (name: string, operands: Value[]) => unknown;

interface Abi {
  opa_wasm_abi_version?: WebAssembly.Global;
  builtins(): number;
  entrypoints(): number;
  opa_malloc(bytes: number): number;
  opa_heap_ptr_get(): number;
  opa_heap_ptr_set(address: number): void;
  opa_json_parse(address: number, bytes: number): number;
  opa_json_dump(value: number): number;
  opa_value_dump(value: number): number;
}

const PAGE_BYTES = 64 * 1024;
const MAX_MEMORY_MIB = 256;
const MAX_MEMORY_BYTES = MAX_MEMORY_MIB * 1024 * 1024;
/** About how many bytes a byte of dense JSON takes once parsed. */
const EXPANSION = 14;

export class Machine {
  readonly memory: WebAssembly.Memory;
  readonly instance: WebAssembly.Instance;
  readonly entrypoints: string[];
  /** The built-ins that the host must supply, by id. */
  readonly builtins: ReadonlyMap<number, string>;
  readonly #abi: Abi;

  constructor({ module, memoryBytes, content }: Image, host?: HostCall) {
    const call = (id: number, _context: number, ...operands: number[]): number => {
      const values = operands.map((operand) => readValue(this.#text(this.#abi.opa_value_dump(operand))));
      const result = host?.(this.builtins.get(id) ?? "", values);
      return result === undefined ? 0 : this.parse(Buffer.from(writeJson(result)));
    };
    this.memory = new WebAssembly.Memory({
      initial: Math.ceil(memoryBytes / PAGE_BYTES),
      maximum: MAX_MEMORY_BYTES / PAGE_BYTES,
    });
    this.instance = new WebAssembly.Instance(module, {
      env: {
        memory: this.memory,
        opa_abort: (address: number): never => {
          const message = this.#text(address);
          throw new Error(message.startsWith("opa_malloc") ? `out of memory (${MAX_MEMORY_MIB} MiB)` : message);
        },
        // `print` would put arguments in the log.
        opa_println: (): void => {},
        opa_builtin0: call,
        opa_builtin1: call,
        opa_builtin2: call,
        opa_builtin3: call,
        opa_builtin4: call,
      },
    });
    new Uint8Array(this.memory.buffer).set(content);
    this.#abi = this.instance.exports as unknown as Abi;
    if (this.#abi.opa_wasm_abi_version?.value !== 1) throw new Error("it does not follow version 1 of OPA's ABI");
    this.entrypoints = Object.keys(this.#ids(this.#abi.entrypoints()));
    this.builtins = new Map(Object.entries(this.#ids(this.#abi.builtins())).map(([name, id]) => [id, name]));
  }

  get heapEnd(): number {
    return this.#abi.opa_heap_ptr_get();
  }

  /**
   * Frees the heap past `from`, and makes room there to parse that much JSON. Left to itself, OPA grows the memory
   * a page at a time, and each step can start a garbage collection.
   */
  reserve(from: number, jsonBytes: number): void {
    this.#abi.opa_heap_ptr_set(from);
    this.#abi.opa_malloc(Math.min(jsonBytes * EXPANSION, (MAX_MEMORY_BYTES - this.memory.buffer.byteLength) * 0.9));
    this.#abi.opa_heap_ptr_set(from);
  }

  /** Gives the address of the parsed value. */
  parse(json: Uint8Array): number {
    const address = this.#abi.opa_malloc(json.length);
    new Uint8Array(this.memory.buffer).set(json, address);
    const value = this.#abi.opa_json_parse(address, json.length);
    if (value === 0) throw new Error("a value is not JSON that OPA can read");
    return value;
  }

  #text(address: number): string {
    const bytes = Buffer.from(this.memory.buffer);
    return bytes.toString("utf8", address, bytes.indexOf(0, address));
  }

  #ids(value: number): Record<string, number> {
    return JSON.parse(this.#text(this.#abi.opa_json_dump(value)));
  }
}
