// The built-ins that OPA's WASM leaves to its host, and that this gateway supplies.

import { sprintf } from "./sprintf.ts";
import type { Builtin } from "./value.ts";

export const HOST_BUILTINS: ReadonlyMap<string, Builtin> = new Map(Object.entries({ sprintf }));
