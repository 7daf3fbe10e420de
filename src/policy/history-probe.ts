// Finds out whether rules evaluate `input.history` for one input. They are run with the history at an address outside
// the WASM's memory, so that any look at it traps, however it was reached. A run that ends has not depended on it.

import { onlyMembers } from "../base/json/members.ts";
import { scanJson } from "../base/json/scan.ts";
import type { Facts } from "./input.ts";
import { ENTRYPOINT, type WasmInstance } from "./wasm/instance.ts";

interface Abi {
  opa_value_add_path(base: number, path: number, value: number): number;
  opa_eval_ctx_new(): number;
  opa_eval_ctx_set_input(context: number, value: number): void;
  opa_eval_ctx_set_data(context: number, value: number): void;
  opa_eval_ctx_set_entrypoint(context: number, id: number): void;
  eval(context: number): number;
}

/** Where an instance keeps its data, where its free heap starts, and the ids of its entrypoints. */
export interface Layout {
  dataAddr: number;
  readonly dataHeapPtr: number;
  readonly entrypoints: Record<string, number>;
}

/** Far past the largest memory that an instance may have. */
const UNMAPPED_ADDRESS = 0x7000_0000;

/** For an input whose history is incomplete: why it is, and the text of the input without the history. */
export function historyGapIn(inputText: string): { gap: string; rest: string } | undefined {
  if (!inputText.includes('"history_gap"')) return undefined;
  const { members } = scanJson(inputText, Number.POSITIVE_INFINITY, Number.POSITIVE_INFINITY);
  const { history_gap: gap }: Facts = JSON.parse(onlyMembers(inputText, members, (key) => key === "history_gap"));
  return gap === undefined ? undefined : { gap, rest: onlyMembers(inputText, members, (key) => key !== "history") };
}

/** `input` has no history. Any failure counts as a trap, which errs toward a doubt. A trap damages the instance. */
export function trapsOnHistory(machine: WasmInstance, layout: Layout, input: Uint8Array): boolean {
  const abi = machine.instance.exports as unknown as Abi;
  try {
    machine.reserve(layout.dataHeapPtr, input.length);
    const value = machine.parse(input);
    if (abi.opa_value_add_path(value, machine.parse(Buffer.from('["history"]')), UNMAPPED_ADDRESS) !== 0) return true;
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
