// Runs a folder of rules on the WASM that would ship, and on OPA's Go engine.

import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { writeJson } from "../../src/base/json/value.ts";
import { parseOnThisThread } from "../../src/judge/parsers/arguments.ts";
import { loadParsers } from "../../src/judge/parsers/registry.ts";
import { loadBundle } from "../../src/policy/bundle.ts";
import { Evaluator } from "../../src/policy/evaluator.ts";
import { readRuling } from "../../src/policy/ruling.ts";
import { ENTRYPOINT } from "../../src/policy/wasm/instance.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { withStage } from "../../src/workbench/stage.ts";
import { conversation } from "../judge/facts/conversation.ts";
import { inputOf } from "../policy/inputs.ts";

const EACH_INPUT = "[decision | some one in input; decision := data.countersign.decision with input as one]";

const optimisedBundle = (dir) =>
  withStage(dir, {}, async (stage) => {
    const built = await stage.opa(["build", "-t", "wasm", "-O1", "-e", ENTRYPOINT, "--bundle", "."]);
    if (!built.ok) throw new Error(built.stdout + built.stderr);
    return loadBundle(await readFile(join(stage.root, "bundle.tar.gz")));
  });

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
    async optimised() {
      const other = new Evaluator((await optimisedBundle(dir)).program);
      return inputs.map((input) => other.evaluate(writeJson(input)));
    },
  };
}
