// `glob.match`. The WASM's version reads `$` and `(` as in a regular expression, and stops at a line feed.

import type { Correction, Value } from "./value.ts";
import { asString, wrongType } from "./value.ts";

type Part =
  | { kind: "text"; text: string }
  /** One character, or with `many` any number of them. It is `open` unless it lists the characters that it accepts. */
  | { kind: "one" | "many"; open: boolean; accepts: (char: string) => boolean }
  | { kind: "choice"; options: Part[][] };

const ANY = (): boolean => true;
const RANGE = /^(!?)(.)-(.)\]/su;
const LIST = /^(!?)((?:\\.|[^\\\]])+)\]/su;
const TEXT = /^(?:\\.?|[^\\*?[{])+/su;
const TEXT_IN_CHOICE = /^(?:\\.?|[^\\*?[{},])+/su;

const unescaped = (text: string): string => text.replace(/\\(.?)/gsu, "$1");
const codeOf = (char: string): number => char.codePointAt(0) ?? 0;

function parse(pattern: string, delimiters: string[]): Part[] {
  const undelimited = delimiters.length === 0 ? ANY : (char: string): boolean => !delimiters.includes(char);
  if (/[\0\ufffd]/.test(pattern)) throw new SyntaxError("a pattern cannot hold NUL or U+FFFD");
  let rest = pattern;
  const take = (start: string | undefined): boolean => {
    if (start === undefined || !rest.startsWith(start)) return false;
    rest = rest.slice(start.length);
    return true;
  };

  function characterClass(): Part {
    const [range, not, low = "", high = ""] = RANGE.exec(rest) ?? [];
    if (low !== "" && codeOf(low) <= codeOf(high) && !(not === "" && low === "!") && take(range)) {
      return {
        kind: "one",
        open: !!not,
        accepts: (char) => (codeOf(low) <= codeOf(char) && codeOf(char) <= codeOf(high)) === !not,
      };
    }
    const [list, except, members = ""] = /^(!?.-|!\])/su.test(rest) ? [] : (LIST.exec(rest) ?? []);
    if (!take(list)) throw new SyntaxError("a class must be one range, as [a-z], or a list, as [abc]");
    return { kind: "one", open: !!except, accepts: (char) => unescaped(members).includes(char) === !except };
  }

  function choice(): Part {
    const options = [sequence(true)];
    while (take(",")) options.push(sequence(true));
    if (!take("}")) throw new SyntaxError("a { is not closed");
    return { kind: "choice", options };
  }

  function sequence(inChoice: boolean): Part[] {
    const parts: Part[] = [];
    for (;;) {
      const [text = ""] = (inChoice ? TEXT_IN_CHOICE : TEXT).exec(rest) ?? [];
      if (text !== "" && take(text)) parts.push({ kind: "text", text: unescaped(text) });
      else if (take("**")) parts.push({ kind: "many", open: true, accepts: ANY });
      else if (take("*")) parts.push({ kind: "many", open: true, accepts: undelimited });
      else if (take("?")) parts.push({ kind: "one", open: true, accepts: undelimited });
      else if (take("[")) parts.push(characterClass());
      else if (take("{")) parts.push(choice());
      else return parts;
    }
  }
  return sequence(false);
}

/** Where in the text the parts can end, given where they can start. It never backtracks. */
function ends(parts: Part[], text: string, starts: Set<number>): Set<number> {
  return parts.reduce((from, part) => {
    if (part.kind === "choice") return new Set(part.options.flatMap((option) => [...ends(option, text, from)]));
    // A set's iterator also visits what is added meanwhile, which is how `many` repeats.
    const to = new Set(part.kind === "many" ? from : []);
    for (const at of part.kind === "many" ? to : from) {
      const next = part.kind === "text" ? part.text : String.fromCodePoint(text.codePointAt(at) ?? 0);
      if (text.startsWith(next, at) && (part.kind === "text" || part.accepts(next))) to.add(at + next.length);
    }
    return to;
  }, starts);
}

function delimitersOf(value: Value | undefined): string[] {
  if (value === null) return [];
  if (!Array.isArray(value)) throw wrongType(value, "an array or null");
  const delimiters = value.map(asString);
  if (delimiters.some((each) => [...each].length !== 1)) throw new RangeError("a delimiter must be one character");
  return delimiters.length === 0 ? ["."] : delimiters;
}

const isOpen = (part: Part | undefined): boolean => (part?.kind === "one" || part?.kind === "many") && part.open;
const isWord = (parts: Part[]): boolean => parts.length === 1 && parts[0]?.kind === "text";
const isAscii = (text: string): boolean => Buffer.byteLength(text) === text.length;

const sequencesIn = (parts: Part[]): Part[][] => [
  parts,
  ...parts.flatMap((part) => (part.kind === "choice" ? part.options.flatMap(sequencesIn) : [])),
];

/** The two ends of a pattern such as `ab**bc`. OPA lets them overlap, so that it matches `abc`. */
function endsOf([first, middle, last, ...more]: Part[]): [string, string] | undefined {
  const spansAll = middle?.kind === "many" && middle.accepts === ANY && more.length === 0;
  return spansAll && first?.kind === "text" && last?.kind === "text" ? [first.text, last.text] : undefined;
}

/** OPA's library merges wildcards that touch, counts bytes for characters, and lets `?` match an empty text. */
function mayErr(parts: Part[], pattern: string, delimiters: number, text: string): boolean {
  const sequences = sequencesIn(parts);
  const all = sequences.flat();
  const touch = (each: Part[]): boolean =>
    each.some(
      (part, at) =>
        isOpen(part) &&
        isOpen(each[at + 1]) &&
        (each !== parts || delimiters > 1 || text === "" || part.kind === "many" || each[at + 1]?.kind === "many"),
    );
  const counts = (part: Part): boolean =>
    isAscii(pattern) ? part.kind === "one" && part.open : part.kind === "one" || part.kind === "choice";
  const isOdd = (option: Part[]): boolean =>
    option.some((part) => part.kind === "one" && part.open) || !!endsOf(option);
  if (sequences.some(touch) || sequences.slice(1).some(isOdd)) return true;
  return (text === "" ? parts.length === 1 : !isAscii(text)) && all.some(counts);
}

/** It can also miss a match through a choice whose options are not all plain words. */
function mayMiss(parts: Part[]): boolean {
  return parts.some((part, at) => {
    if (part.kind !== "choice" || part.options.every(isWord)) return false;
    const isTail = at === parts.length - 1 && (at === 0 || isWord(parts.slice(0, at)));
    const isFlat = (option: Part[]): boolean => option.every(({ kind }) => kind !== "choice");
    const endsOpen = part.options.at(-1)?.some(({ kind }) => kind === "many");
    return !(isTail && endsOpen && part.options.every(isFlat));
  });
}

export const globMatch: Correction = (operands, doubt) => {
  const [pattern, text] = [asString(operands.at(0)), asString(operands.at(2))];
  const delimiters = delimitersOf(operands.at(1));
  const parts = parse(pattern, delimiters);
  const [prefix, suffix] = endsOf(parts) ?? [];
  if (prefix !== undefined && suffix !== undefined) return text.startsWith(prefix) && text.endsWith(suffix);
  if (parts.some((part) => part.kind === "text" && !text.includes(part.text))) return false;
  const matches = ends(parts, text, new Set([0])).has(text.length);
  if (mayErr(parts, pattern, delimiters.length, text) || (matches && mayMiss(parts))) {
    doubt("OPA's own answer is unreliable for this pattern and text; use regex.match");
  }
  return matches;
};
