// The built-ins that OPA's WASM leaves to its host, and that this gateway supplies.

import { REGEX } from "./regex.ts";
import { SEMVER } from "./semver.ts";
import { sprintf } from "./sprintf.ts";
import { STRINGS } from "./strings.ts";
import { subset } from "./subset.ts";
import { TIME } from "./time.ts";
import { UNITS } from "./units.ts";
import { URLQUERY } from "./urlquery.ts";
import type { Builtin } from "./value.ts";

export const HOST_BUILTINS: ReadonlyMap<string, Builtin> = new Map(
  Object.entries({ sprintf, "object.subset": subset, ...REGEX, ...SEMVER, ...STRINGS, ...TIME, ...UNITS, ...URLQUERY }),
);
