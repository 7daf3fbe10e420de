// Where the code in OPA's WASM, or the gateway's own, would answer otherwise than `opa eval`, these answer or refuse first.

import { ARITHMETIC } from "./arithmetic.ts";
import { CIDR } from "./cidr.ts";
import { COLLECTIONS } from "./collections.ts";
import { ENCODINGS } from "./encodings.ts";
import { globMatch } from "./glob.ts";
import { LIMITS } from "./limits.ts";
import { POINTERS } from "./pointers.ts";
import { REGEX_CORRECTIONS } from "./regex.ts";
import { STRING_CORRECTIONS } from "./strings.ts";
import type { Correction } from "./value.ts";

export const CORRECTIONS: ReadonlyMap<string, Correction> = new Map(
  Object.entries({
    "glob.match": globMatch,
    ...ARITHMETIC,
    ...CIDR,
    ...COLLECTIONS,
    ...ENCODINGS,
    ...LIMITS,
    ...POINTERS,
    ...REGEX_CORRECTIONS,
    ...STRING_CORRECTIONS,
  }),
);
