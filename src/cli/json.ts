// The output of `--json`.

import { writeJson } from "../base/json/value.ts";
import { HIDDEN } from "../base/visible.ts";

const escaped = (character: string): string =>
  character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** On one line. Hidden characters are escaped, which keeps the value and keeps them from a terminal. */
export function printJson(value: unknown): void {
  console.log(writeJson(value).replace(HIDDEN, escaped));
}
