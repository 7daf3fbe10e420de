// Searches texts for one value as whole tokens. Only the surroundings of a match are cut into tokens.

import { CountersignError } from "../../base/errors.ts";
import { type Spelling, spellingOf } from "./links.ts";
import { eachToken, hasWord, spacesAround } from "./tokens.ts";

/** In characters that are passed over: a few tenths of a second. */
const MAX_WORK = 2 ** 28;
/** Reading a character closely costs about as much as passing over this many. */
export const CLOSE_READING = 16;

/** Bounds the searches of one request, since their cost is that of its values times its conversation. */
export class SearchLimit {
  #left = MAX_WORK;

  spend(characters: number): void {
    this.#left -= characters + CLOSE_READING;
    if (this.#left >= 0) return;
    throw new CountersignError("limit_exceeded", "The calls have too many values to trace in so long a conversation.");
  }
}

/** Only so much is searched for, since a search for a long text can take quadratic time. */
const SEARCHED_CHARACTERS = 24;
/** `toLowerCase` alone would turn the Kelvin sign into a `k`. */
const lowerAscii = (text: string): string => text.replace(/[A-Z]+/g, (run) => run.toLowerCase());

/** Finds the value's longest run of letters and digits, which JSON has no cause to escape. */
function sieveOf(text: string): RegExp | undefined {
  const longest = (text.match(/[a-z\d]+/gi) ?? []).reduce((best, run) => (run.length > best.length ? run : best), "");
  if (longest === "") return undefined;
  if (longest.length > SEARCHED_CHARACTERS) return new RegExp(longest.slice(0, SEARCHED_CHARACTERS), "i");
  return new RegExp(String.raw`${longest}(?![a-z\d])(?<=(?:^|[^a-z\d]|\\[a-z]|\\u....)${longest})`, "i");
}

export class Phrase {
  readonly #spelling: Spelling;
  /** A number may be written with zeros after it, as money is. */
  readonly #zeros: RegExp | undefined;
  readonly #sieve: RegExp | undefined;
  readonly #hasWord: boolean;
  readonly #limit: SearchLimit;

  constructor(value: string, isNumber: boolean, limit: SearchLimit) {
    this.#spelling = spellingOf(value);
    const { caseless, exact } = this.#spelling;
    // No more than two decimals, since 1.000 is a thousand in much of the world.
    if (isNumber && /^-?\d+(\.\d)?$/.test(value)) this.#zeros = value.includes(".") ? /0/y : /\.00?/y;
    this.#sieve = sieveOf(this.#zeros ? exact.replace(/\..*/, "") : caseless + exact);
    this.#hasWord = hasWord(value);
    this.#limit = limit;
  }

  /** False if the value is neither in this text nor in the JSON that it may be. */
  mayBeIn(text: string): boolean {
    this.#limit.spend(text.length);
    return this.#hasWord && (this.#sieve?.test(text) ?? true);
  }

  isIn(text: string): boolean {
    const { caseless, exact } = this.#spelling;
    const length = caseless.length + exact.length;
    if (text.length < length || !this.mayBeIn(text)) return false;
    const searched = caseless ? lowerAscii(text) : text;
    if (caseless) this.#limit.spend(text.length * CLOSE_READING);
    const start = (caseless || exact).slice(0, SEARCHED_CHARACTERS);
    let bounds = { to: -1, all: new Set<number>() };
    for (let at = searched.indexOf(start); at >= 0; at = searched.indexOf(start, at + 1)) {
      this.#limit.spend(length);
      if (!searched.startsWith(caseless, at) || !text.startsWith(exact, at + caseless.length)) continue;
      if (at + length > bounds.to) bounds = this.#boundsAround(text, at, at + length);
      if (bounds.all.has(at) && bounds.all.has(this.#endOf(text, at + length))) return true;
    }
    return false;
  }

  #endOf(text: string, end: number): number {
    if (!this.#zeros) return end;
    this.#zeros.lastIndex = end;
    return this.#zeros.test(text) ? this.#zeros.lastIndex : end;
  }

  /** Where tokens begin and end, from the space before a match to the space after it. */
  #boundsAround(text: string, start: number, end: number): { to: number; all: Set<number> } {
    const [from, to] = spacesAround(text, start, end);
    this.#limit.spend((to - from) * CLOSE_READING * 4);
    const all = new Set([to]);
    eachToken(text.slice(from, to), (at) => all.add(from + at));
    return { to, all };
  }
}
