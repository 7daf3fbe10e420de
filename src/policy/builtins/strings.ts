// Built-ins on strings and semantic versions.

import { hash } from "node:crypto";
import type SemVer from "semver/classes/semver.js";
import parse from "semver/functions/parse.js";
import { escapeRegExp } from "../../base/text.ts";
import { networkOf } from "./cidr.ts";
import { printAsOpa } from "./print.ts";
import {
  asItems,
  asObject,
  asString,
  asStrings,
  type Builtin,
  type Correction,
  replacedBy,
  sortedEntries,
  UNCORRECTED,
  type Value,
} from "./value.ts";

const anyMatch =
  (test: "startsWith" | "endsWith"): Builtin =>
  ([search, base]) => {
    const parts = asStrings(base);
    return asStrings(search).some((text) => parts.some((part) => text[test](part)));
  };

export const STRINGS: Record<string, Builtin> = {
  "strings.any_prefix_match": anyMatch("startsWith"),
  "strings.any_suffix_match": anyMatch("endsWith"),
  "strings.count": ([search, part]) =>
    asString(part) === "" ? [...asString(search)].length + 1 : asString(search).split(asString(part)).length - 1,
  "crypto.sha256": ([text]) => hash("sha256", asString(text)),
  "net.cidr_is_valid": ([cidr]) => networkOf(cidr) !== undefined,
};

/** In one pass, where the first key in sorted order wins. The WASM makes a pass for each key. */
function replaceEach([replacements, subject]: Value[]): string {
  const pairs = new Map(sortedEntries(asObject(replacements)).map(([old, text]) => [asString(old), asString(text)]));
  if (pairs.has("")) throw new RangeError("a text to replace is empty");
  if (pairs.size === 0) return asString(subject);
  const anyKey = [...pairs.keys()].map(escapeRegExp).join("|");
  return asString(subject).replace(new RegExp(anyKey, "g"), (old) => pairs.get(old) ?? old);
}

/** Each expression of a template comes as the set of its values. */
function templatePart(part: Value): string {
  const [value, ...others] = part instanceof Set ? part : [part];
  if (others.length > 0) throw new RangeError("an expression has several values");
  return value === undefined ? "<undefined>" : typeof value === "string" ? value : printAsOpa(value);
}

/** Letters that gained a case after the WASM's tables were made. */
const NEWLY_CASED = /[\u2c2f\u2c5f\ua7c0\ua7c1\ua7c7-\ua7d9\ua7f5\ua7f6\u{10570}-\u{105bc}]/u;

const changeCase: Correction = (operands) => {
  if (NEWLY_CASED.test(asString(operands.at(0)))) throw new RangeError("the case of a letter is not known");
  return UNCORRECTED;
};

export const STRING_CORRECTIONS: Record<string, Correction> = {
  lower: changeCase,
  upper: changeCase,
  concat: (operands) =>
    operands.typeAt(1) === "set"
      ? asItems(operands.at(1))
          .map(asString)
          .join(asString(operands.at(0)))
      : UNCORRECTED,
  indexof: (operands) => {
    if (operands.at(1) === "") throw new RangeError("the text to look for is empty");
    return UNCORRECTED;
  },
  replace: (operands) => {
    if (operands.at(1) !== "") return UNCORRECTED;
    const text = asString(operands.at(0));
    // OPA would cut such a character into its bytes.
    if (Buffer.byteLength(text) > text.length)
      throw new RangeError("the text to replace is empty, in text beyond ASCII");
    return ["", ...text, ""].join(asString(operands.at(2)));
  },
  "strings.replace_n": replacedBy(replaceEach),
  "internal.template_string": replacedBy(([parts]) => asItems(parts).map(templatePart).join("")),
};

/** The library trims its input, and OPA does not. */
const readVersion = (text: Value | undefined): SemVer | null =>
  typeof text === "string" && !/\s/.test(text) ? parse(text) : null;

export const SEMVER: Record<string, Builtin> = {
  "semver.is_valid": ([text]) => readVersion(text) !== null,
  "semver.compare": ([a, b]) => {
    const [left, right] = [readVersion(asString(a)), readVersion(asString(b))];
    if (!left || !right) throw new SyntaxError("an operand is not a semantic version");
    return left.compare(right);
  },
};
