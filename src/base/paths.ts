// Files that ship in the package. `src/` and `dist/` are equally deep, so tests find the same ones.

import { fileURLToPath } from "node:url";

export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../../${relative}`, import.meta.url));
}
