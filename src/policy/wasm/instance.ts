// One instance of a bundle's WASM, with bounded memory. The imports are linked here and not by opa-wasm's loader,
// whose `sprintf` and `regex.split` cannot be replaced and whose calls lose sets and large numbers.

import { ExactNumber } from "../../base/json/value.ts";
import { readValue, type TypeName, type Value, writeValue } from "../builtins/value.ts";
import { type CallSite, SELF_TEST } from "./instrument.ts";

export const ENTRYPOINT = "countersign/decision";

/** A module and the memory that it starts with. */
export interface MemoryImage {
  module: WebAssembly.Module;
  memoryBytes: number;
  content: Uint8Array;
}

/** What a worker needs to run a bundle. The data is already parsed, so that no call's time budget pays for that. */
export interface Program extends MemoryImage {
  dataAddress: number;
  /** Its calls of built-ins. Undefined if the module is as OPA made it. */
  sites: CallSite[] | undefined;
}

/** Takes the addresses of a built-in's operands, and gives that of its answer, or 0 to leave it undefined. */
export type HostCall = (id: number, context: number, ...operands: number[]) => number;

interface Abi {
  opa_wasm_abi_version?: WebAssembly.Global;
  builtins(): number;
  entrypoints(): number;
  opa_malloc(bytes: number): number;
  opa_free(address: number): void;
  opa_heap_ptr_get(): number;
  opa_heap_ptr_set(address: number): void;
  opa_json_parse(address: number, bytes: number): number;
  opa_value_parse(address: number, bytes: number): number;
  opa_json_dump(value: number): number;
  opa_value_dump(value: number): number;
  opa_value_iter(collection: number, previous: number): number;
  [SELF_TEST](first: number, second: number): number;
}

const PAGE_BYTES = 64 * 1024;
const MAX_MEMORY_MIB = 256;
const MAX_MEMORY_BYTES = MAX_MEMORY_MIB * 1024 * 1024;
/** About how many bytes a byte of dense JSON takes once parsed. */
const EXPANSION = 14;
/** By the first byte of a value. The last two are constants of the rules. */
const TYPES: TypeName[] = [
  "null",
  "null",
  "boolean",
  "number",
  "string",
  "array",
  "object",
  "set",
  "string",
  "boolean",
];
/** The second byte of a number that is kept as a 64-bit integer, and not as its text. */
const INTEGER = 1;

function parsed(address: number): number {
  if (address === 0) throw new Error("a value is not JSON that OPA can read");
  return address;
}

export class WasmInstance {
  readonly memory: WebAssembly.Memory;
  readonly instance: WebAssembly.Instance;
  readonly entrypoints: string[];
  /** The built-ins that the host must supply, by id. */
  readonly builtins: ReadonlyMap<number, string>;
  readonly #abi: Abi;
  #view = Buffer.alloc(0);

  constructor({ module, memoryBytes, content }: MemoryImage, call: HostCall = () => 0) {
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
    this.#bytes.set(json, address);
    return parsed(this.#abi.opa_json_parse(address, json.length));
  }

  /** Gives the address of a built-in's answer, which may hold sets. */
  store(value: unknown): number {
    const text = writeValue(value);
    const length = Buffer.byteLength(text);
    const address = this.#abi.opa_malloc(length);
    this.#bytes.write(text, address);
    return parsed(this.#abi.opa_value_parse(address, length));
  }

  typeAt(address: number): TypeName {
    return TYPES[this.#bytes.readUInt8(address)] ?? "null";
  }

  /** Strings and numbers are read where they lie, which is several times as fast as having OPA print them. */
  valueAt(address: number): Value {
    const [type, bytes] = [this.typeAt(address), this.#bytes];
    if (type === "number" && bytes[address + 1] === INTEGER) {
      return new ExactNumber(String(bytes.readBigInt64LE(address + 8)));
    }
    if (type === "number" || type === "string") {
      const start = bytes.readUInt32LE(address + 8);
      const text = bytes.toString("utf8", start, start + bytes.readUInt32LE(address + (type === "string" ? 4 : 12)));
      return type === "string" ? text : new ExactNumber(text);
    }
    const printed = this.#abi.opa_value_dump(address);
    const value = readValue(this.#text(printed));
    this.#abi.opa_free(printed);
    return value;
  }

  /** The addresses of an object's keys, or of a set's members. */
  keysAt(address: number): number[] {
    const keys: number[] = [];
    for (let key = this.#abi.opa_value_iter(address, 0); key !== 0; key = this.#abi.opa_value_iter(address, key)) {
      keys.push(key);
    }
    return keys;
  }

  selfTest(first: number, second: number): void {
    this.#abi[SELF_TEST](first, second);
  }

  /** Growing the memory empties every view of it. */
  get #bytes(): Buffer {
    if (this.#view.length === 0) this.#view = Buffer.from(this.memory.buffer);
    return this.#view;
  }

  #text(address: number): string {
    return this.#bytes.toString("utf8", address, this.#bytes.indexOf(0, address));
  }

  #ids(value: number): Record<string, number> {
    return JSON.parse(this.#text(this.#abi.opa_json_dump(value)));
  }
}
