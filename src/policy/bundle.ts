// A standard OPA bundle, checked to be one that this gateway can run.

import { messageOf } from "../errors.ts";
import { digestOf } from "../json/canonical.ts";
import { isObject } from "../json/value.ts";
import { type BundleFiles, invalidBundle, unpack } from "./archive.ts";
import { HOST_BUILTINS } from "./builtins/host.ts";
import type { FactName } from "./input.ts";
import { ENTRYPOINT, Machine, type Program } from "./machine.ts";
import { factsRead } from "./reads.ts";

export interface Bundle {
  /** Covers the WASM and the data, which are all that a verdict depends on. */
  digest: string;
  /** The `.tar.gz` as it was given. */
  archive: Uint8Array;
  /** The facts that its rules can read. */
  facts: ReadonlySet<FactName>;
  /** The `revision` of its manifest, if it has one. */
  revision: string | null;
  program: Program;
}

/** The stack, and a heap that most calls fit in. */
const SPARE_BYTES = 512 * 1024;

function objectIn(files: BundleFiles, path: string): Record<string, unknown> {
  try {
    const value: unknown = JSON.parse(files.get(path)?.toString() ?? "{}");
    if (isObject(value)) return value;
  } catch {
    // The parser's message would quote the data.
  }
  throw invalidBundle(`the bundle's ${path} is not a JSON object`);
}

function dataOf(files: BundleFiles): Buffer {
  const stray = [...files.keys()].find((path) => path !== "data.json" && /(^|\/)data\.(json|ya?ml)$/.test(path));
  if (stray) throw invalidBundle(`the bundle's ${stray} would not be read; a build merges all data into /data.json`);
  objectIn(files, "data.json");
  return files.get("data.json") ?? Buffer.from("{}");
}

function compile(wasm: Buffer, data: Buffer): { program: Program; machine: Machine } {
  try {
    const module = new WebAssembly.Module(new Uint8Array(wasm));
    const machine = new Machine({ module, memoryBytes: wasm.length + SPARE_BYTES, content: new Uint8Array() });
    machine.reserve(machine.heapEnd, data.length);
    const dataAddress = machine.parse(data);
    const { buffer } = machine.memory;
    const content = new Uint8Array(buffer.slice(0, machine.heapEnd));
    return { program: { module, memoryBytes: buffer.byteLength, content, dataAddress }, machine };
  } catch (cause) {
    throw invalidBundle(`the bundle's WASM does not start with its data: ${messageOf(cause)}`);
  }
}

/** Throws `invalid_bundle`. */
export function loadBundle(archive: Uint8Array): Bundle {
  const files = unpack(archive);
  const wasm = files.get("policy.wasm");
  if (!wasm) throw invalidBundle("the bundle has no policy.wasm; make it with countersign policy build");
  const data = dataOf(files);
  const { program, machine } = compile(wasm, data);

  if (!machine.entrypoints.includes(ENTRYPOINT)) {
    const found = machine.entrypoints.join(", ");
    throw invalidBundle(
      `the bundle lacks the entrypoint ${ENTRYPOINT} (it has ${found}); use countersign policy build`,
    );
  }
  const missing = [...machine.builtins.values()].filter((name) => !HOST_BUILTINS.has(name));
  if (missing.length > 0) {
    throw invalidBundle(`the bundle needs built-ins that the gateway lacks: ${missing.sort().join(", ")}`);
  }

  const { revision } = objectIn(files, ".manifest");
  const sources = [...files].filter(([path]) => path.endsWith(".rego")).map(([, source]) => source.toString());
  return {
    digest: digestOf(`${digestOf(wasm)}\n${digestOf(data)}`),
    archive,
    facts: factsRead(wasm, sources, machine.entrypoints),
    revision: typeof revision === "string" && revision ? revision : null,
    program,
  };
}
