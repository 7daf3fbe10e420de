// A standard OPA bundle, checked to be one that this gateway can run.

import { messageOf } from "../base/errors.ts";
import { digestOf } from "../base/json/canonical.ts";
import { isObject } from "../base/json/value.ts";
import { type BundleFiles, invalidBundle, unpack } from "./archive.ts";
import { HOST_BUILTINS } from "./builtins/registry.ts";
import { BuiltinCalls } from "./calls.ts";
import { FACT_NAMES, type FactName } from "./input.ts";
import { type ParserBindings, readParserBindings } from "./parsed.ts";
import { ENTRYPOINT, type Program, WasmInstance } from "./wasm/instance.ts";
import { type CallSite, instrument } from "./wasm/instrument.ts";

/**
 * Calls are judged under `strict`. Release 0.1.0 ran the WASM as it was, and did not see a compiled-in built-in fail;
 * `lenient` does the same, only to check the receipts that it signed.
 */
export type Semantics = "strict" | "lenient";

export interface Bundle {
  /** Covers the WASM and the data, which are all that a verdict depends on. */
  digest: string;
  /** The `.tar.gz` as it was given. */
  archive: Uint8Array;
  /** The facts that its rules can read, as its build recorded them. All of them, if it has no record. */
  facts: ReadonlySet<FactName>;
  /** Whether it has the rules that a binding's `effect` needs. */
  hasGuard: boolean;
  /** The arguments that its rules are given parsed. */
  parsers: ParserBindings;
  /** The `revision` of its manifest, if it has one. */
  revision: string | null;
  semantics: Semantics;
  program: Program;
}

/** The stack, and a heap that most calls fit in. */
const SPARE_BYTES = 512 * 1024;

/**
 * `policy build` records the facts that rules can read as extra entrypoints in this package: `recorded`, and one for
 * each fact. Being in the WASM, the record is covered by the digest and the signature, and cannot outlive its rules.
 */
export const FACTS_PACKAGE = "countersign_facts";

export const recordName = (fact: string): string => fact.replace(".", "_");

/** What it reads is left out of the record, since only a call whose binding has an `effect` reaches it. */
export const GUARD_PACKAGE = "countersign/base/guard";

function recordedFacts(entrypoints: string[], modules: string[]): ReadonlySet<FactName> {
  const has = (name: string): boolean => entrypoints.includes(`${FACTS_PACKAGE}/${recordName(name)}`);
  if (has("recorded")) return new Set(FACT_NAMES.filter(has));
  // Tracing refuses a call with very many values, which rules that never name `sources` should not meet.
  const mayTrace = modules.length === 0 || modules.some((module) => module.includes("sources"));
  return new Set(FACT_NAMES.filter((fact) => fact !== "sources" || mayTrace));
}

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
  return files.get("data.json") ?? Buffer.from("{}");
}

function start(wasm: Buffer, data: Buffer, sites?: CallSite[]): { program: Program; instance: WasmInstance } {
  try {
    const module = new WebAssembly.Module(new Uint8Array(wasm));
    const instance = new WasmInstance({ module, memoryBytes: wasm.length + SPARE_BYTES, content: new Uint8Array() });
    instance.reserve(instance.heapEnd, data.length);
    const dataAddress = instance.parse(data);
    const { buffer } = instance.memory;
    const content = new Uint8Array(buffer.slice(0, instance.heapEnd));
    return { program: { module, memoryBytes: buffer.byteLength, content, dataAddress, sites }, instance };
  } catch (cause) {
    throw invalidBundle(`the bundle's WASM does not start with its data: ${messageOf(cause)}`);
  }
}

function checkNeeds({ entrypoints, builtins }: WasmInstance): void {
  if (!entrypoints.includes(ENTRYPOINT)) {
    const found = entrypoints.join(", ");
    throw invalidBundle(
      `the bundle lacks the entrypoint ${ENTRYPOINT} (it has ${found}); use countersign policy build`,
    );
  }
  const missing = [...builtins.values()].filter((name) => !HOST_BUILTINS.has(name));
  if (missing.length > 0) {
    throw invalidBundle(`the bundle needs built-ins that the gateway lacks: ${missing.sort().join(", ")}`);
  }
}

function strictProgram(original: Buffer, data: Buffer, { builtins }: WasmInstance): Program {
  try {
    const { wasm, sites } = instrument(original, builtins);
    const { program } = start(wasm, data, sites);
    new BuiltinCalls(program, () => 0).selfTest();
    return program;
  } catch (cause) {
    const fix = "build it with OPA 1.17, and leave policy.wasm as OPA wrote it";
    throw invalidBundle(`a built-in could fail unseen in the bundle's WASM, since ${messageOf(cause)}; ${fix}`);
  }
}

function parsersOf(data: Record<string, unknown>, sources: string[]): ParserBindings {
  const bindings = readParserBindings(data);
  if (typeof bindings !== "string") return bindings;
  // In a stored bundle of release 0.1.0, whose library lacks parsed arguments, `data.parsers` is the team's own.
  if (sources.length > 0 && !sources.some((source) => source.includes("input.parsed"))) return {};
  throw invalidBundle(`the bundle's ${bindings}`);
}

/** Throws `invalid_bundle`. */
export function loadBundle(archive: Uint8Array, semantics: Semantics = "strict"): Bundle {
  const files = unpack(archive);
  const wasm = files.get("policy.wasm");
  if (!wasm) throw invalidBundle("the bundle has no policy.wasm; make it with countersign policy build");
  const data = dataOf(files);
  const sources = [...files].filter(([path]) => path.endsWith(".rego")).map(([, source]) => source.toString());
  const parsers = parsersOf(objectIn(files, "data.json"), sources);
  const isStrict = semantics === "strict";
  const { program, instance } = start(wasm, isStrict ? Buffer.from("{}") : data);
  checkNeeds(instance);

  const { revision } = objectIn(files, ".manifest");
  return {
    digest: digestOf(`${digestOf(wasm)}\n${digestOf(data)}`),
    archive,
    facts: recordedFacts(instance.entrypoints, sources),
    hasGuard: instance.entrypoints.includes(`${GUARD_PACKAGE}/included`),
    parsers,
    revision: typeof revision === "string" && revision ? revision : null,
    semantics,
    program: isStrict ? strictProgram(wasm, data, instance) : program,
  };
}
