// One Rego module that calls any built-in on the operands in its input, run in the gateway's evaluator and in `opa eval`.

import { decimalValue } from "../../src/base/json/number.ts";
import { writeJson } from "../../src/base/json/value.ts";
import { HOST_BUILTINS, NATIVE_BUILTINS } from "../../src/policy/builtins/registry.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { Evaluator } from "../../src/policy/evaluator.ts";
import { runOpa } from "../../src/workbench/stage.ts";
import { opaOn, plainBundle } from "../support/plain-bundle.ts";

export const SUPPORTED = [...NATIVE_BUILTINS, ...HOST_BUILTINS.keys()];

const UNIX_MS = 1_700_000_000_123;

/** Those that are not called as `name(a, b)`: the number of operands, and a body that sets `r`. */
const FORMS = {
  assign: [1, "r := [a0, [[k, v] | some k, v in a0], [[v, w] | some v in a0; some w in a0]]"],
  eq: [2, "r := [true | a0 = a1]"],
  print: [1, "print(); r := a0"],
  "internal.print": [1, 'print(""); r := a0'],
  "internal.template_string": [2, 'r := $"{a0} and {a1} {input.absent}"'],
  walk: [1, "r := [{pair | walk(a0, pair)}, [pair | walk(a0, pair)]]"],
};

/** JSON has no sets and only strings as keys, so the module builds them, to five levels. */
const BUILDERS = [1, 2, 3, 4, 5].map(
  (level) => `built${level}(x) := {built${level - 1}(m) | m := x.set[_]} if { x.set }
    else := {built${level - 1}(p[0]): built${level - 1}(p[1]) | p := x.object[_]} if { x.object }
    else := [built${level - 1}(m) | m := x.array[_]] if { x.array }
    else := x.scalar`,
);

/** A scalar has its spelling beside it, or OPA would answer for `2.0` what it remembers for `2`. */
function described(value) {
  if (Array.isArray(value)) return { array: value.map(described) };
  if (value instanceof Set) return { set: [...value].map(described) };
  return value instanceof Map
    ? { object: [...value].map((entry) => entry.map(described)) }
    : { scalar: value, spelling: writeJson(value) };
}

function ruleFor(name, count) {
  const names = Array.from({ length: count }, (_, index) => `a${index}`);
  const operands = names.map((each, index) => `${each} := built5(input.operands[${index}])`);
  const body = [`input.name == "${name}"`, ...operands, FORMS[name]?.[1] ?? `r := ${name}(${names})`];
  return `act contains sprintf("%v", [[r]]) if {\n${body.join("\n")}\n}`;
}

/** Where two operands hold one number in two spellings, these may keep either. */
const SET_MERGES = ["and", "or", "intersection", "union", "object.filter"];

/** The only leeway: those spellings, and texts such as `+5`, which OPA keeps as numbers but cannot write as JSON. */
function plainly([name], printed) {
  if (SET_MERGES.includes(name)) {
    return printed?.replace(/("(?:\\.|[^"\\])*")|-?\d[-+.\deE]*/g, (numeral, text) => text ?? decimalValue(numeral));
  }
  if (name !== "to_number") return printed;
  return printed?.replace(/^\[\+?(-?)0*(\d*)(?:\.(\d*))?/, (_, sign, whole, fraction) => {
    return `[${sign}${whole || 0}${fraction ? `.${fraction}` : ""}`;
  });
}

export async function openProbe() {
  const { builtins } = JSON.parse((await runOpa(["capabilities", "--current"])).stdout);
  const typesOf = (name) =>
    FORMS[name]
      ? Array(FORMS[name][0]).fill({ type: "any" })
      : (builtins.find((each) => each.name === name).decl.args ?? []);
  const source = [
    "package countersign",
    'decision := {"block": [], "ask": [], "act": act, "approval": []}',
    "built0(x) := x.scalar",
    ...BUILDERS,
    ...SUPPORTED.map((name) => ruleFor(name, typesOf(name).length)),
  ].join("\n\n");
  const { program } = loadBundle(await plainBundle(source));
  const evaluator = new Evaluator(program);
  const inputOf = ([name, operands]) =>
    writeJson({ name, operands: operands.map(described), time: { unix_ms: UNIX_MS } });
  const query = `[r | some one in input; r := data.countersign.act with input as one with time.now_ns as ${UNIX_MS}000000]`;

  return {
    typesOf,
    /** The built-ins of which the compiled module has a call. */
    called: new Set(program.sites.map(({ builtin }) => builtin)),
    /** A case is `[name, operands]`. An abort throws. */
    ours(one) {
      const { act, errors } = evaluator.evaluate(inputOf(one));
      return { answer: plainly(one, act[0]?.message), errors };
    },
    /** An answer is undefined where the built-in fails. */
    theirs: (cases) =>
      opaOn(
        source,
        ["eval", "-d", "rules.rego", "--stdin-input", "-f", "json", query],
        `[${cases.map(inputOf)}]`,
        (out) => JSON.parse(out).result[0].expressions[0].value.map(([answer], at) => plainly(cases[at], answer)),
      ),
  };
}
