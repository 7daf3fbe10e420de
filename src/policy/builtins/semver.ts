// `semver.*`

import type SemVer from "semver/classes/semver.js";
import parse from "semver/functions/parse.js";
import { asString } from "./operands.ts";
import type { Builtin, Value } from "./value.ts";

/** The library trims its input, and OPA does not. */
const read = (text: Value | undefined): SemVer | null =>
  typeof text === "string" && !/\s/.test(text) ? parse(text) : null;

export const SEMVER: Record<string, Builtin> = {
  "semver.is_valid": ([text]) => read(text) !== null,
  "semver.compare": ([a, b]) => {
    const [left, right] = [read(asString(a)), read(asString(b))];
    if (!left || !right) throw new SyntaxError("an operand is not a semantic version");
    return left.compare(right);
  },
};
