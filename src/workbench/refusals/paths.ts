// A path that cannot exist is undefined, and a rule that reads it never fires.

import type { TSchema } from "@sinclair/typebox";
import { distance } from "fastest-levenshtein";
import { isObject, type JsonObject } from "../../json/value.ts";
import { PolicyInput } from "../../policy/input.ts";
import type { Refusal } from "../refusal.ts";
import type { Path, Policy } from "../rego/policy.ts";
import { type Read, showPath } from "../rego/reads.ts";

function inputFault(path: Path): string | undefined {
  let shape: TSchema = PolicyInput;
  for (const [index, step] of path.slice(1).entries()) {
    shape = shape.anyOf?.[0] ?? shape;
    const fields = Object.keys(shape.properties ?? {});
    const open = shape.type === undefined || (shape.type === "object" && shape.additionalProperties === undefined);
    if (open || (step === null && fields.length > 0)) return undefined;
    const inner = step === null ? shape.items : fields.includes(step) && shape.properties[step];
    const next: TSchema | undefined = inner || shape.additionalProperties;
    if (!next) {
      const what = fields.length > 0 ? `has ${fields.join(", ")}` : `is of type ${shape.type}`;
      return `${showPath(path.slice(0, index + 2))} does not exist; ${showPath(path.slice(0, index + 1))} ${what}`;
    }
    shape = next;
  }
  return undefined;
}

/** Data may be left out on purpose, so only a key that is nearly one that exists is taken for a mistake. */
function dataFault(path: Path, data: JsonObject): string | undefined {
  let value: unknown = data;
  for (const [index, step] of path.slice(1).entries()) {
    if (step === null || !isObject(value)) return undefined;
    if (!Object.hasOwn(value, step)) {
      const near = Object.keys(value).find(
        (key) => step.length > 3 && distance(key, step) <= (step.length > 7 ? 2 : 1),
      );
      const parent = path.slice(0, index + 1);
      return near && `${showPath([...parent, step])} does not exist; did you mean ${showPath([...parent, near])}?`;
    }
    value = value[step];
  }
  return undefined;
}

export function pathRefusals(reads: Read[], policy: Policy, data: JsonObject): Refusal[] {
  const packages = new Set(policy.definitions.map((definition) => definition.package.split(".")[1]));
  return reads.flatMap(({ path, optional, file, line }) => {
    const isData = path[0] === "data" && !optional && !packages.has(path[1] ?? "");
    const message = path[0] === "input" ? inputFault(path) : isData && dataFault(path, data);
    return message ? { file, line, message } : [];
  });
}
