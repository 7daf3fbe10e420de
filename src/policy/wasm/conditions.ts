// Finds the tests such as `input.call.name == "read"` that come later in a rule's body than a given call.
// OPA's own engine indexes rules by these, and never starts a body whose test is false. Its WASM runs every body in order.

import { type Instruction, OP } from "./binary.ts";

/** The value at a path of the input is one of some constants. Both are given by their addresses. */
export interface Condition {
  path: number[];
  oneOf: number[];
}

/** An opcode, or the name of a function that is called. */
type Step = number | string;

interface Block {
  parent: Block | undefined;
  /** The position of the instruction that opens it. */
  start: number;
  /** The locals that it has given a part of the input. They may hold anything once it ends. */
  paths: Map<number, number[]>;
  conditions: { at: number; condition: Condition }[];
}

const INPUT = 0;
const UNLESS_DEFINED = [OP.tee, OP.eqz, OP.brIf];
const LOOKUP = [OP.get, OP.const, "opa_value_get", ...UNLESS_DEFINED];
const MEMBERSHIP = [OP.get, OP.get, "builtin_member", ...UNLESS_DEFINED, OP.get, OP.const, "opa_value_compare", OP.eqz];

/** Gives a function from a position in the code to the conditions that its body goes on to require. */
export function laterConditions(code: Instruction[], nameOf: (index: number) => string): (at: number) => Condition[] {
  const assigns = ({ op }: Instruction): boolean => op === OP.set || op === OP.tee;
  // Under `with input as`, one body reads several inputs.
  if (code.some((each) => assigns(each) && each.arg === INPUT)) return () => [];

  const steps = code.map(({ op, arg }): Step => (op === OP.call ? nameOf(arg) : op));
  const matches = (at: number, ...wanted: Step[]): boolean => wanted.every((step, by) => steps[at + by] === step);
  const arg = (at: number): number => code[at]?.arg ?? -1;
  const leaves = (at: number): boolean => steps[at] === OP.brIf && arg(at) === 0;

  let block: Block = { parent: undefined, start: 0, paths: new Map([[INPUT, []]]), conditions: [] };
  const enclosing = function* (inner: Block | undefined): Generator<Block> {
    for (let each = inner; each; each = each.parent) yield each;
  };
  const pathIn = (local: number): number[] | undefined =>
    [...enclosing(block)].find(({ paths }) => paths.has(local))?.paths.get(local);

  /** The members of a set or array of constants that is built just before `end`. */
  function literal(local: number, end: number): number[] | undefined {
    const members: number[] = [];
    let at = end - 3;
    for (; matches(at, OP.get, OP.const) && arg(at) === local; at -= 3) {
      if (steps[at + 2] !== "opa_set_add" && steps[at + 2] !== "opa_array_append") return undefined;
      members.push(arg(at + 1));
    }
    const fresh = matches(at + 1, "opa_set", OP.set) || matches(at + 1, "opa_array_with_cap", OP.set);
    return fresh && arg(at + 2) === local && members.length > 0 ? members : undefined;
  }

  function conditionAt(at: number): Partial<Record<keyof Condition, number[] | undefined>> {
    if (matches(at, ...MEMBERSHIP) && leaves(at + MEMBERSHIP.length) && arg(at + 3) === arg(at + 6)) {
      return { path: pathIn(arg(at)), oneOf: literal(arg(at + 1), at) };
    }
    if (steps[at + 2] !== "opa_value_compare" || !leaves(at + 3)) return {};
    if (matches(at, OP.get, OP.const)) return { path: pathIn(arg(at)), oneOf: [arg(at + 1)] };
    return matches(at, OP.const, OP.get) ? { path: pathIn(arg(at + 1)), oneOf: [arg(at)] } : {};
  }

  function assign(at: number): void {
    const from = matches(at - 3, ...LOOKUP) ? pathIn(arg(at - 3)) : undefined;
    const path = from ? [...from, arg(at - 2)] : steps[at - 1] === OP.get ? pathIn(arg(at - 1)) : undefined;
    for (const { paths } of enclosing(block)) paths.delete(arg(at));
    if (path) block.paths.set(arg(at), path);
  }

  /** OPA compiles the rest of a body inside a `some` loop, so the loop's conditions also bind the code before it. */
  function close(at: number): void {
    const { parent, start, conditions } = block;
    if (!parent) return;
    const isLoop = steps[start] === OP.loop;
    if ((isLoop || steps[start + 1] === OP.loop) && steps[at + 1] === OP.end) parent.conditions.push(...conditions);
    block = parent;
  }

  const blocks = code.map((instruction, at) => {
    const { op } = instruction;
    if (op === OP.block || op === OP.loop || op === OP.if) {
      block = { parent: block, start: at, paths: new Map(), conditions: [] };
    } else if (op === OP.end) close(at);
    else if (assigns(instruction)) assign(at);
    else {
      const { path, oneOf } = conditionAt(at);
      if (path && oneOf) block.conditions.push({ at, condition: { path, oneOf } });
    }
    return block;
  });

  return (position) => {
    const all = new Set([...enclosing(blocks[position])].flatMap(({ conditions }) => conditions));
    return [...all].filter(({ at }) => at > position).map(({ condition }) => condition);
  };
}
