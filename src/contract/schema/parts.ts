// Parts of a schema that are compiled only when a value reaches them, so a call pays for what it uses of a large one.

import { isObject, pointerTo } from "../../base/json/value.ts";
import { propertySchemas } from "./coverage.ts";
import type { Check, Misfit, Node, SchemaRules } from "./node.ts";

/** Rules that mean the same as `target`, which need not exist yet. */
export function linkTo(target: () => Node): SchemaRules {
  const check: Check = (value, run) => {
    const errors = run.errors(target(), value);
    return errors && [{ pointer: "", errors }];
  };
  return { target, checks: [check] };
}

export function membersCheck(members: SchemaRules): Check {
  return (value, run) => {
    if (!isObject(value)) return undefined;
    const misfits: Misfit[] = [];
    for (const name of Object.keys(value)) {
      for (const node of propertySchemas(members, name)) {
        const errors = run.errors(node, value[name]);
        if (!errors) continue;
        misfits.push({ pointer: pointerTo(name), errors });
        if (!run.listsAll) return misfits;
      }
    }
    return misfits.length > 0 ? misfits : undefined;
  };
}
