// Bundles the command and the sandbox's thread, over what `tsc` wrote. Node spends most of a start on finding and
// linking small files, and each of the libraries below has scores of them.

import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { notice } from "./notice.js";

const BUNDLED = ["@sinclair/typebox", "ajv", "yaml"];
/** As deep as `dist/base`, so that `packagePath` holds. */
const CHUNKS = "dist/chunks";

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));

rmSync(CHUNKS, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: ["src/cli/main.ts", "src/judge/worker.ts"],
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  platform: "node",
  format: "esm",
  target: "node20.19",
  // For the CommonJS libraries, which require Node's own modules.
  banner: { js: 'const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);' },
  metafile: true,
});

const packages = Object.keys(metafile.inputs).flatMap(
  (path) => /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? [],
);
writeFileSync(`${CHUNKS}/LICENSES.txt`, [...new Set(packages)].map(notice).join("\n"));
