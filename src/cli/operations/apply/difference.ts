// What a declared record would change in a stored one.

import { sameJson } from "../../../base/json/canonical.ts";
import { isObject, type JsonObject } from "../../../base/json/value.ts";
import { keepsEvidence, type Policy } from "../../../judge/outcomes/record.ts";
import type { DeclaredRecord } from "./file.ts";

/** A side on which the field is absent is left out. */
export interface FieldChange {
  path: string[];
  from?: unknown;
  to?: unknown;
}

export interface Difference {
  change: "create" | "update" | "none";
  fields: FieldChange[];
  /** Actions whose outcomes so far stop counting. */
  resets_evidence: string[];
}

const own = <T>(object: Record<string, T>, key: string): T | undefined =>
  Object.hasOwn(object, key) ? object[key] : undefined;

function changesIn(from: unknown, to: unknown, path: string[]): FieldChange[] {
  if (from !== undefined && to !== undefined && sameJson(from, to)) return [];
  const [before, after] = [from, to].map((side) => (side === undefined ? {} : side));
  const keys = isObject(before) && isObject(after) ? Object.keys({ ...before, ...after }) : [];
  if (keys.length === 0) return [{ path, from, to }];
  return keys.flatMap((key) =>
    changesIn(own(before as JsonObject, key), own(after as JsonObject, key), [...path, key]),
  );
}

/** A record that declares no context schema keeps the one it has, as over HTTP. */
export function differenceOf(
  stored: Policy | undefined,
  { configuration, context_schema }: DeclaredRecord,
): Difference {
  const actions = stored?.configuration.actions ?? {};
  const fields = [
    ...changesIn(actions, configuration.actions, ["actions"]),
    ...(context_schema ? changesIn(stored?.context_schema ?? undefined, context_schema, ["context_schema"]) : []),
  ];
  const resets = Object.entries(actions).filter(([key, before]) => {
    const after = own(configuration.actions, key);
    return !after || !keepsEvidence(before, after);
  });
  const change = !stored ? "create" : fields.length > 0 ? "update" : "none";
  return { change, fields, resets_evidence: resets.map(([key]) => key) };
}
