// A file of policy records.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, Name, shapeReader } from "../../../base/json/shape.ts";
import { pointerTo } from "../../../base/json/value.ts";
import { invalidFile, readUserFile } from "../../../base/settings/file.ts";
import { PolicySetup } from "../../../judge/outcomes/record.ts";

const DeclaredRecord = Closed({
  policy_key: Name({ not: { enum: [".", ".."] }, expected: "a name of 1 to 256 characters, other than . and .." }),
  ...PolicySetup.properties,
});
export type DeclaredRecord = Static<typeof DeclaredRecord>;

export const PolicyFile = Closed({ policies: Type.Array(DeclaredRecord) });

export function readPolicyFile(path: string): DeclaredRecord[] {
  const { value, locate } = readUserFile(path);
  const checked = shapeReader(PolicyFile).check(value);
  if (!checked.ok) throw invalidFile(checked.issues, locate);
  const seen = new Set<string>();
  const issues = checked.value.policies.flatMap(({ policy_key, collection_id, user_id }, at) =>
    seen.size === seen.add(JSON.stringify([policy_key, collection_id, user_id])).size
      ? { pointer: pointerTo("policies", at), message: "has the key and scope of an earlier record; keep one" }
      : [],
  );
  if (issues.length > 0) throw invalidFile(issues, locate);
  return checked.value.policies;
}
