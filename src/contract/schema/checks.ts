// The keywords that compare values. ajv's own round numbers, and trip on keys such as `constructor` and `valueOf`.

import { canonicalJson } from "../../base/json/canonical.ts";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import { compare, isMultiple, isNumeric, type Numeric } from "./decimal.ts";
import type { Check } from "./node.ts";

function numberCheck(words: string, limit: Numeric, holds: (value: Numeric) => boolean): Check {
  return (value, run) =>
    typeof value !== "number" || holds(run.exact(value) as Numeric)
      ? undefined
      : `must be ${words} ${writeJson(limit)}`;
}

function boundChecks(inclusive: unknown, exclusive: unknown, sign: 1 | -1): Check[] {
  const checks: Check[] = [];
  const symbol = sign === 1 ? ">" : "<";
  const strict = exclusive === true ? inclusive : exclusive;
  if (isNumeric(strict)) checks.push(numberCheck(symbol, strict, (value) => sign * compare(value, strict) > 0));
  if (isNumeric(inclusive) && exclusive !== true) {
    checks.push(numberCheck(`${symbol}=`, inclusive, (value) => sign * compare(value, inclusive) >= 0));
  }
  return checks;
}

function memberCheck(allowed: unknown[]): Check {
  let texts: Set<string> | undefined;
  let expected: string | undefined;
  return (value, run) => {
    texts ??= new Set(allowed.map(canonicalJson));
    if (texts.has(canonicalJson(run.exact(value)))) return undefined;
    expected ??= `must be ${allowed.length === 1 ? "" : "one of "}${allowed.map(writeJson).join(", ") || "no values"}`;
    return expected;
  };
}

const uniqueCheck: Check = (value, run) => {
  if (!Array.isArray(value)) return undefined;
  const distinct = new Set((run.exact(value) as unknown[]).map(canonicalJson));
  return distinct.size === value.length ? undefined : "must not repeat an item";
};

/** `keywords` are those of one schema, each already known to have the right form. */
export function valueChecks(keywords: JsonObject): Check[] {
  const { multipleOf } = keywords;
  const checks = [
    ...boundChecks(keywords.minimum, keywords.exclusiveMinimum, 1),
    ...boundChecks(keywords.maximum, keywords.exclusiveMaximum, -1),
  ];
  if (isNumeric(multipleOf)) checks.push(numberCheck("a multiple of", multipleOf, (n) => isMultiple(n, multipleOf)));
  if ("const" in keywords) checks.push(memberCheck([keywords.const]));
  if (Array.isArray(keywords.enum)) checks.push(memberCheck(keywords.enum));
  if (keywords.uniqueItems) checks.push(uniqueCheck);
  return checks;
}
