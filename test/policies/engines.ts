// Runs a folder of rules on the WASM that would ship, and on OPA's Go engine.

import { writeJson } from "../../src/base/json/value.ts";
import { parseOnThisThread } from "../../src/judge/parsers/arguments.ts";
import { loadParsers } from "../../src/judge/parsers/registry.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { Evaluator } from "../../src/policy/evaluator.ts";
import { readRuling } from "../../src/policy/ruling.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { withStage } from "../../src/workbench/stage.ts";
import { conversation } from "../judge/facts/conversation.ts";
import { inputOf } from "../policy/inputs.ts";

const EACH_INPUT = "[decision | some one in input; decision := data.countersign.decision with input as one]";

/** `proposals` are `[messages, tool, arguments]`. Gives each engine's rulings, in order. */
export async function rulingsOf(dir, proposals) {
  const bundle = loadBundle(await buildBundle(dir));
  await loadParsers(Object.keys(bundle.parsers));
  const inputs = proposals.map(([messages, name, args]) =>
    inputOf(name, args, {
      ...conversation(messages).facts(bundle.facts, args),
      parsed: parseOnThisThread(bundle.parsers, { name, arguments: args }).parsed,
    }),
  );
  const evaluator = new Evaluator(bundle.program);
  const flags = ["--bundle", ".", "--stdin-input", "--strict-builtin-errors", "--format", "raw"];
  const go = await withStage(dir, {}, (stage) => stage.opa(["eval", ...flags, EACH_INPUT], writeJson(inputs)));
  if (!go.ok) throw new Error(go.stdout + go.stderr);
  return {
    wasm: inputs.map((input) => evaluator.evaluate(writeJson(input))),
    go: JSON.parse(go.stdout).map(readRuling),
  };
}

export const regoTests = (dir) =>
  withStage(dir, { include: ["test"] }, (stage) => stage.opa(["test", "--bundle", "."]));
