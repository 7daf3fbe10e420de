import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";
import { packagePath } from "../src/base/package.ts";

/** From the top. A folder may import from its own line and from those below. */
const LAYERS = [
  ["cli", "index.ts", "testing.ts"],
  ["workbench"],
  ["testing"],
  ["app"],
  ["api", "console", "slack"],
  ["pipeline"],
  ["memory"],
  ["protocols"],
  ["upstream", "approvals"],
  ["judge"],
  ["contract"],
  ["policy"],
  ["identity"],
  ["receipts"],
  ["store"],
  ["base"],
];

const source = packagePath("src");
const files = readdirSync(source, { recursive: true }).filter((file) => /\.tsx?$/.test(file));
const layerOf = (file) => LAYERS.findIndex((names) => names.includes(file.split(sep)[0]));

const imports = files.flatMap((file) =>
  [...readFileSync(join(source, file), "utf8").matchAll(/\b(?:from|import)\s*\(?"(\.[^"]+\.tsx?)"/g)].map(
    ([, target]) => ({
      file,
      target: join(dirname(file), target),
    }),
  ),
);

test("every module has a layer", () => {
  expect(files.filter((file) => layerOf(file) === -1)).toEqual([]);
});

test("imports point down the layers", () => {
  expect(imports.length).toBeGreaterThan(files.length);
  expect(imports.filter(({ file, target }) => layerOf(target) < layerOf(file))).toEqual([]);
});

test("the pipeline is handed its protocol, and imports none", () => {
  const [pipeline, protocols] = ["pipeline", "protocols"].map((name) => (file) => file.startsWith(name + sep));
  expect(imports.filter(({ file, target }) => pipeline(file) && protocols(target))).toEqual([]);
});
