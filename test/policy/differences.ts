// Compares the gateway's built-ins with those of `opa eval`.

import { expect } from "vitest";
import { canonicalJson } from "../../src/base/json/canonical.ts";
import { readJson } from "../../src/base/json/read.ts";
import { writeJson } from "../../src/base/json/value.ts";
import { HOST_BUILTINS } from "../../src/policy/builtins/registry.ts";
import { readValue } from "../../src/policy/builtins/value.ts";
import { runOpa } from "../../src/workbench/stage.ts";

/** The answer in a list, which is empty after an error. */
function hostAnswer(name, operands) {
  try {
    return readJson(writeJson([HOST_BUILTINS.get(name)(readValue(`[${operands}]`))])).value;
  } catch {
    return [];
  }
}

async function opaAnswers(name, cases) {
  const count = readValue(`[${cases[0]}]`).length;
  const call = `${name}(${Array.from({ length: count }, (_, index) => `c[${index}]`)})`;
  // Read through `walk`, which hides the operands' types from the compiler.
  const query = `[[r | r := ${call}] | walk([${cases.map((operands) => `[${operands}]`)}], [[_], c])]`;
  const { stdout, stderr } = await runOpa(["eval", "--stdin"], { stdin: query });
  expect(stderr).toBe("");
  return readJson(stdout).value.result[0].expressions[0].value;
}

/** Each case is a list of operands, as Rego. Gives `[operands, ours, theirs]` wherever the answers differ. */
export async function differences(name, cases) {
  const expected = await opaAnswers(name, cases);
  expect(expected).toHaveLength(cases.length);
  expect(expected.flat().length).toBeGreaterThan(0);
  return cases
    .map((operands, index) => [operands, canonicalJson(hostAnswer(name, operands)), canonicalJson(expected[index])])
    .filter(([, ours, theirs]) => ours !== theirs);
}
