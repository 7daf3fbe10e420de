// The package's own files and version. `src/` and `dist/` are equally deep, so tests find the same ones.

import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}

export const VERSION: string = JSON.parse(readFileSync(packagePath("package.json"), "utf8")).version;
