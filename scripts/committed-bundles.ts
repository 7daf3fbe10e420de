// The bundles that are committed, so that running and testing need no `opa`, and whether each is up to date.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { canonicalJson, digestOf } from "../src/base/json/canonical.ts";
import { packagePath } from "../src/base/package.ts";
import { CONFORM_BUNDLE, DEFAULT_BUNDLE, DEMO_BUNDLE } from "../src/policy/shipped.ts";
import { readSources } from "../src/workbench/stage.ts";

export interface CommittedBundle {
  name: string;
  dir: string | undefined;
  path: string;
}

export const fixtureBundle = (name: string): string => packagePath(`test/fixtures/bundles/${name}.tar.gz`);

export const manifestPath = ({ path }: CommittedBundle): string => path.replace(/\.tar\.gz$/, ".sha256");

export function committedBundles(): CommittedBundle[] {
  const fixtures = packagePath("test/fixtures/rules");
  const names = readdirSync(fixtures, { withFileTypes: true }).flatMap((each) => (each.isDirectory() ? each.name : []));
  return [
    { name: "default", dir: undefined, path: DEFAULT_BUNDLE },
    { name: "demo", dir: packagePath("policies/demo"), path: DEMO_BUNDLE },
    { name: "conform", dir: packagePath("policies/conform"), path: CONFORM_BUNDLE },
    ...names.map((name) => ({ name, dir: `${fixtures}/${name}`, path: fixtureBundle(name) })),
  ];
}

/** The hash of the bundle and of each source. The library counts only for rules that use it. */
export function manifestOf({ dir, path }: CommittedBundle): string {
  const { modules, data } = readSources(dir);
  const isLibrary = ({ name }: { name: string }): boolean => name.startsWith("countersign/lib/");
  const usesLibrary = modules.some((module) => !isLibrary(module) && /\blib\b/.test(module.text));
  return [
    `${digestOf(readFileSync(path))}  (bundle)\n`,
    `${digestOf(canonicalJson(data))}  (data)\n`,
    ...modules
      .filter((each) => usesLibrary || !isLibrary(each))
      .map(({ name, text }) => `${digestOf(text)}  ${name}\n`),
  ].join("");
}

export function isStale(bundle: CommittedBundle): boolean {
  const manifest = manifestPath(bundle);
  if (!existsSync(bundle.path) || !existsSync(manifest)) return true;
  return readFileSync(manifest, "utf8").replaceAll("\r\n", "\n") !== manifestOf(bundle);
}
