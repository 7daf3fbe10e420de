// One pass over JSON text for what `JSON.parse` hides: depth, repeated keys, rounded numbers and source spans.
// Syntax is left to `JSON.parse`; on malformed text the scan only has to end.

import { survivesParsing } from "./number.ts";
import { pointerTo } from "./value.ts";

export type JsonPath = readonly (string | number)[];

export type ObjectVisitor = (path: JsonPath, start: number, end: number) => void;

export interface Scan {
  tooDeep: boolean;
  /** A measure of what parsing will take, which errs high. The scan stops once this is past its limit. */
  values: number;
  /** Pointers of repeated keys, up to `MAX_LISTED`. */
  duplicates: string[];
  /** Pointers of numbers that parsing would round, up to `MAX_LISTED`. */
  inexact: string[];
  /** Start and end of every number that must be kept as text: the inexact ones, and negative zero. */
  verbatim: [start: number, end: number][];
}

export const MAX_LISTED = 20;
const [QUOTE, BACKSLASH, COMMA, MINUS, ZERO, NINE] = [0x22, 0x5c, 0x2c, 0x2d, 0x30, 0x39];
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const ESCAPED_STRUCTURE = /u00(2c|5b|7b)/i;
const FEW_KEYS = 16;
/** Keeping a number as text takes as much memory as this many values. */
const VERBATIM_VALUES = 8;

const opensJson = (char: number): boolean => char === OPEN_OBJECT || char === OPEN_ARRAY;

function closingQuote(text: string, opening: number): number {
  for (let at = text.indexOf('"', opening + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let before = at - 1;
    while (text.charCodeAt(before) === BACKSLASH) before--;
    if ((at - before) % 2 === 1) return at;
  }
  return text.length;
}

/** Calls' arguments and results are JSON in a string, and are parsed later. This is the most values they can have. */
function valuesWithin(text: string, start: number, end: number): number {
  let values = 0;
  for (let at = start; at < end; at++) {
    const char = text.charCodeAt(at);
    if (char === COMMA || opensJson(char)) values++;
    else if (char === BACKSLASH && text[++at] === "u" && ESCAPED_STRUCTURE.test(text.slice(at, at + 5))) values++;
  }
  return values;
}

/** The keys of the objects that are open, outermost first. One list is quicker than a set for the few that most have. */
class Keys {
  readonly #keys: string[] = [];
  readonly #starts: number[] = [];
  /** By depth, for an object that has more than a few. */
  readonly #sets: (Set<string> | undefined)[] = [];
  #start = 0;
  #end = 0;

  open(): void {
    this.#starts.push(this.#start);
    this.#start = this.#end;
  }

  close(): void {
    if (this.#end - this.#start > FEW_KEYS) this.#sets[this.#starts.length] = undefined;
    this.#end = this.#start;
    this.#start = this.#starts.pop() ?? 0;
  }

  isRepeat(key: string): boolean {
    const keys = this.#keys;
    if (this.#end - this.#start > FEW_KEYS) {
      const depth = this.#starts.length;
      const many = this.#sets[depth] ?? new Set(keys.slice(this.#start, this.#end));
      this.#sets[depth] = many;
      return many.size === many.add(key).size;
    }
    for (let at = this.#start; at < this.#end; at++) if (keys[at] === key) return true;
    keys[this.#end++] = key;
    return false;
  }
}

export function scanJson(text: string, maxDepth: number, maxValues: number, onObject?: ObjectVisitor): Scan {
  const scan: Scan = { tooDeep: false, values: 1, duplicates: [], inexact: [], verbatim: [] };
  const path: (string | number)[] = [];
  const starts: number[] = [];
  const keys = new Keys();
  let inObject = false;
  let expectsKey = false;
  /** The first backslash since the last key began, or the end. */
  let escapeAt = -1;
  const looksInside = Number.isFinite(maxValues);
  const note = (list: string[]): void => {
    if (list.length < MAX_LISTED) list.push(pointerTo(...path));
  };

  for (let at = 0; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) {
      const end = closingQuote(text, at);
      if (expectsKey) {
        if (escapeAt < at) escapeAt = (text.indexOf("\\", at) + 1 || text.length + 1) - 1;
        const key: string = escapeAt < end ? JSON.parse(text.slice(at, end + 1)) : text.slice(at + 1, end);
        path[path.length - 1] = key;
        if (keys.isRepeat(key)) note(scan.duplicates);
        expectsKey = false;
      } else if (looksInside && (path.at(-1) === "arguments" || opensJson(text.charCodeAt(at + 1)))) {
        scan.values += valuesWithin(text, at, end);
        if (scan.values > maxValues) return scan;
      }
      at = end;
    } else if (char === COMMA) {
      if (++scan.values > maxValues) return scan;
      if (inObject) expectsKey = true;
      else if (path.length > 0) (path[path.length - 1] as number)++;
    } else if (char === OPEN_OBJECT || char === OPEN_ARRAY) {
      if (path.push(0) > maxDepth) return { ...scan, tooDeep: true };
      if (++scan.values > maxValues) return scan;
      keys.open();
      starts.push(at);
      expectsKey = inObject = char === OPEN_OBJECT;
    } else if (char === CLOSE_OBJECT || char === CLOSE_ARRAY) {
      path.pop();
      keys.close();
      expectsKey = false;
      const start = starts.pop() ?? 0;
      inObject = starts.length > 0 && text.charCodeAt(starts[starts.length - 1] as number) === OPEN_OBJECT;
      if (char === CLOSE_OBJECT) onObject?.(path, start, at + 1);
    } else if (char === MINUS || (char >= ZERO && char <= NINE)) {
      NUMBER.lastIndex = at;
      if (!NUMBER.test(text)) continue;
      const number = text.slice(at, NUMBER.lastIndex);
      const rounds = !survivesParsing(number);
      if (rounds) note(scan.inexact);
      if (rounds || (char === MINUS && Number(number) === 0)) {
        scan.verbatim.push([at, NUMBER.lastIndex]);
        scan.values += VERBATIM_VALUES;
        if (scan.values > maxValues) return scan;
      }
      at = NUMBER.lastIndex - 1;
    }
  }
  return scan;
}
