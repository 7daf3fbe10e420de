// `regex.*`, on a port of the linear-time engine that Go uses.

import { createRequire } from "node:module";
import { LRUCache } from "lru-cache";
import type { Matcher, RE2JS } from "re2js";
import {
  asInt64,
  asIntegerLiteral,
  asString,
  type Builtin,
  type Correction,
  UNCORRECTED,
  type Value,
} from "./value.ts";

const REFERENCE = /\$(?:\$|\{([\p{L}\p{Nd}_]+)\}|([\p{L}\p{Nd}_]+))/gu;

const compiled = new LRUCache<string, RE2JS>({
  max: 100,
  maxSize: 100_000,
  sizeCalculation: (_, key) => key.length + 1,
});
let engine: typeof RE2JS | undefined;

/** At first use, since most bundles never need it. */
function loadEngine(): typeof RE2JS {
  const require = createRequire(import.meta.url);
  // An earlier load that the time budget interrupted would have left half a module here.
  delete require.cache[require.resolve("re2js")];
  return require("re2js").RE2JS;
}

/** Out of the cache while it runs, in case it is interrupted. */
function withRegex<T>(pattern: Value | undefined, use: (regex: RE2JS) => T): T {
  const source = asString(pattern);
  engine ??= loadEngine();
  const regex = compiled.get(source) ?? engine.compile(source);
  compiled.delete(source);
  const result = use(regex);
  compiled.set(source, regex);
  return result;
}

/** Go's walk over the matches: an empty one that touches the previous one does not count. */
function mapMatches<T>(
  pattern: Value | undefined,
  text: string,
  limit: number,
  read: (match: Matcher, regex: RE2JS) => T,
): T[] {
  return withRegex(pattern, (regex) => {
    const match = regex.matcher(text);
    const results: T[] = [];
    let previousEnd = -1;
    for (let at = 0; results.length !== limit && at <= text.length && match.find(at); ) {
      const end = match.end();
      if (end !== previousEnd) results.push(read(match, regex));
      previousEnd = end;
      at = end > at ? end : at + ((text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1);
    }
    return results;
  });
}

function expand(template: string, match: Matcher, regex: RE2JS): string {
  return template.replace(REFERENCE, (_whole, braced?: string, bare?: string) => {
    const name = braced ?? bare;
    if (name === undefined) return "$";
    const group = /^(0|[1-9]\d*)$/.test(name) ? Number(name) : regex.namedGroups()[name];
    return typeof group === "number" && group <= regex.groupCount() ? (match.group(group) ?? "") : "";
  });
}

export const REGEX: Record<string, Builtin> = {
  "regex.find_n": ([pattern, text, limit]) =>
    mapMatches(pattern, asString(text), Number(asInt64(limit)), (match) => match.group()),

  "regex.replace": ([subject, pattern, replacement]) => {
    const [text, template] = [asString(subject), asString(replacement)];
    let from = 0;
    const pieces = mapMatches(pattern, text, -1, (match, regex) => {
      const before = text.slice(from, match.start());
      from = match.end();
      return before + expand(template, match, regex);
    });
    return pieces.join("") + text.slice(from);
  },

  "regex.split": ([pattern, subject]) => {
    const text = asString(subject);
    const spans = mapMatches(pattern, text, -1, (match) => [match.start(), match.end()] as const);
    if (text === "" && pattern !== "") return [""];
    const pieces = spans.flatMap(([start, end], index) => (end === 0 ? [] : text.slice(spans[index - 1]?.[1], start)));
    const [lastStart, lastEnd] = spans.at(-1) ?? [0, 0];
    return lastStart === text.length ? pieces : [...pieces, text.slice(lastEnd)];
  },
};

/** What the older RE2 in the WASM reads otherwise than Go: NUL, `\C`, `\B`, `\Q`, Unicode classes, named groups. */
const READ_OTHERWISE = /\0|\\[BCQpP]|\(\?</;

export const REGEX_CORRECTIONS: Record<string, Correction> = {
  "regex.match": (operands) => {
    const pattern = asString(operands.at(0));
    if (!READ_OTHERWISE.test(pattern)) return UNCORRECTED;
    return withRegex(pattern, (regex) => regex.matcher(asString(operands.at(1))).find());
  },

  "regex.find_all_string_submatch_n": (operands) => {
    const [pattern, limit] = [asString(operands.at(0)), Number(asIntegerLiteral(operands.at(2)))];
    if (!READ_OTHERWISE.test(pattern) && limit >= -1) return UNCORRECTED;
    return mapMatches(pattern, asString(operands.at(1)), limit, (match, regex) =>
      Array.from({ length: regex.groupCount() + 1 }, (_, group) => match.group(group) ?? ""),
    );
  },

  "regex.is_valid": (operands) => {
    if (operands.typeAt(0) !== "string") return false;
    try {
      return withRegex(operands.at(0), () => true);
    } catch (error) {
      // Go lets two groups share a name.
      const { name, message } = error as Error;
      if (name !== "RE2JSSyntaxException" || message.includes("duplicate")) throw error;
      return false;
    }
  },
};
