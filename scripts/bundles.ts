// Rebuilds the committed bundles whose sources have changed, or with `--all` every one. Needs `opa`.

import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../src/base/errors.ts";
import { buildBundle } from "../src/workbench/build.ts";
import { committedBundles, isStale, manifestOf, manifestPath } from "./committed-bundles.ts";

for (const bundle of committedBundles()) {
  try {
    if (!process.argv.includes("--all") && !isStale(bundle)) continue;
    const archive = await buildBundle(bundle.dir);
    mkdirSync(dirname(bundle.path), { recursive: true });
    writeFileSync(bundle.path, archive);
    writeFileSync(manifestPath(bundle), manifestOf(bundle));
    console.log(`Built ${bundle.name}`);
  } catch (error) {
    console.error(messageOf(error));
    process.exitCode = 1;
  }
}
