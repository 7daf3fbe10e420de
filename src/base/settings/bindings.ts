// Mistakes in a profile's bindings that would leave a check undone, with nothing to show for it.

import { Ajv2020 } from "ajv/dist/2020.js";
import type { ValidationIssue } from "../errors.ts";
import { isObject, pointerTo } from "../json/value.ts";
import type { Profile, ProfileBinding } from "./profiles.ts";
import { toolNameFault } from "./tool-name.ts";

/** Their members are schemas, under names that the writer chose. */
const SCHEMA_MAPS = ["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"];
/** Their values are not schemas. */
const DATA = ["const", "enum", "default", "examples", "dependentRequired"];
/** Keywords that ajv's list for 2020-12 lacks. */
const ALSO_KNOWN = ["additionalItems", "$anchor"];
/** OpenAPI's notes and extensions, which come with pasted schemas and promise no check. */
const ANNOTATION = /^(example$|discriminator$|externalDocs$|xml$|x-)/;

let keywords: object | undefined;

/** JSON Schema ignores a keyword that it does not know, so a misspelt limit would let every value pass. */
function unknownKeywords(schema: unknown, at: string): string[] {
  if (Array.isArray(schema)) return schema.flatMap((item, index) => unknownKeywords(item, at + pointerTo(index)));
  if (!isObject(schema)) return [];
  keywords ??= new Ajv2020({ meta: false }).RULES.keywords;
  const known = keywords;
  return Object.entries(schema).flatMap(([keyword, value]) => {
    const pointer = at + pointerTo(keyword);
    if (DATA.includes(keyword) || ANNOTATION.test(keyword)) return [];
    if (!Object.hasOwn(known, keyword) && !ALSO_KNOWN.includes(keyword)) return [pointer];
    if (!SCHEMA_MAPS.includes(keyword) || !isObject(value)) return unknownKeywords(value, pointer);
    return Object.entries(value).flatMap(([name, member]) => unknownKeywords(member, pointer + pointerTo(name)));
  });
}

function faultsOf(tool: string, binding: ProfileBinding): [pointer: string, message: string | undefined | false][] {
  const { target_argument, fixed_arguments = {}, effect, targets, parameters } = binding;
  const isFixed = target_argument !== undefined && Object.hasOwn(fixed_arguments, target_argument);
  return [
    ["", toolNameFault(tool)],
    ["/targets", targets && !effect && "would not be checked; add `effect: read` or `effect: write`"],
    ["/target_argument", isFixed && "is also in fixed_arguments; remove it there"],
    ...unknownKeywords(parameters, "/parameters").map((pointer): [string, string] => [
      pointer,
      "is no keyword of JSON Schema, and would not be checked; correct it, or if it is an argument, put it in `properties`",
    ]),
  ];
}

export function bindingConflicts(profiles: Record<string, Profile>): ValidationIssue[] {
  return Object.entries(profiles).flatMap(([name, { bindings }]) =>
    Object.entries(bindings).flatMap(([tool, binding]) =>
      faultsOf(tool, binding).flatMap(([pointer, message]) =>
        message ? { pointer: pointerTo("profiles", name, "bindings", tool) + pointer, message } : [],
      ),
    ),
  );
}
