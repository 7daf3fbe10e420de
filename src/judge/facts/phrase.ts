// Searches texts for one value as whole tokens. Only the surroundings of a match are cut into tokens.

import { CountersignError } from "../../base/errors.ts";
import { escapeRegExp } from "../../base/text.ts";
import { type Spelling, spellingOf } from "./links.ts";
import { literalIn } from "./origins.ts";
import { eachToken, hasWord, isWithinWord, SEARCHED_CHARACTERS, spacesAround } from "./tokens.ts";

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

/** How far from a match its text is cut into tokens, where there is no space sooner. */
const SURROUNDINGS = 256;
/** `toLowerCase` alone would turn the Kelvin sign into a `k`. */
const lowerAscii = (text: string): string => text.replace(/[A-Z]+/g, (run) => run.toLowerCase());

/** They find the value's first and longest run of letters and digits, which JSON has no cause to escape. */
function prefiltersOf(text: string): RegExp[] {
  const runs: string[] = text.match(/[a-z\d]+/gi) ?? [];
  const longest = runs.reduce((best, run) => (run.length > best.length ? run : best), "");
  return [...new Set(runs.length === 0 ? [] : [longest, runs[0] as string])].map((run) =>
    run.length > SEARCHED_CHARACTERS
      ? new RegExp(run.slice(0, SEARCHED_CHARACTERS), "i")
      : new RegExp(String.raw`${run}(?![a-z\d])(?<=(?:^|[^a-z\d]|\\[a-z]|\\u....)${run})`, "i"),
  );
}

export class Phrase {
  /** A piece of it that JSON writes as it is. */
  readonly literal: string;
  readonly #spelling: Spelling;
  /** A number may be written with zeros after it, as money is. */
  readonly #zeros: RegExp | undefined;
  #prefilters: RegExp[] | undefined;
  readonly #start: string | RegExp;
  readonly #hasWord: boolean;
  readonly #limit: SearchLimit;

  constructor(value: string, isNumber: boolean, limit: SearchLimit) {
    this.#spelling = spellingOf(value);
    const { caseless, exact } = this.#spelling;
    // No more than two decimals, since 1.000 is a thousand in much of the world.
    if (isNumber && /^-?\d+(\.\d)?$/.test(value)) this.#zeros = value.includes(".") ? /0/y : /\.00?/y;
    const start = (caseless || exact).slice(0, SEARCHED_CHARACTERS);
    this.#start = caseless ? new RegExp(escapeRegExp(start), "gi") : start;
    this.literal = literalIn(exact);
    this.#hasWord = hasWord(value);
    this.#limit = limit;
  }

  /** False if the value is neither in this text nor in the JSON that it may be. */
  mayBeIn(text: string): boolean {
    const { caseless, exact } = this.#spelling;
    this.#limit.spend(text.length);
    this.#prefilters ??= prefiltersOf(this.#zeros ? exact.replace(/\..*/, "") : caseless + exact);
    return this.#hasWord && this.#prefilters.every((prefilter) => prefilter.test(text));
  }

  isIn(text: string): boolean {
    const { caseless, exact } = this.#spelling;
    const length = caseless.length + exact.length;
    if (text.length < length || !this.#hasWord) return false;
    this.#limit.spend(text.length);
    let bounds = { sureTo: -1, all: new Set<number>() };
    for (let at = this.#next(text, 0); at >= 0; at = this.#next(text, at + 1)) {
      this.#limit.spend(length);
      const end = this.#endOf(text, at + length);
      if (isWithinWord(text, at) || isWithinWord(text, end) || !text.startsWith(exact, at + caseless.length)) continue;
      if (lowerAscii(text.slice(at, at + caseless.length)) !== caseless) continue;
      if (end > bounds.sureTo) bounds = this.#boundsAround(text, at, end);
      if (bounds.all.has(at) && bounds.all.has(end)) return true;
    }
    return false;
  }

  #next(text: string, from: number): number {
    if (typeof this.#start === "string") return text.indexOf(this.#start, from);
    this.#start.lastIndex = from;
    return this.#start.exec(text)?.index ?? -1;
  }

  #endOf(text: string, end: number): number {
    if (!this.#zeros) return end;
    this.#zeros.lastIndex = end;
    return this.#zeros.test(text) ? this.#zeros.lastIndex : end;
  }

  /** Where tokens begin and end around a match. Past `sureTo`, a token may have been cut short. */
  #boundsAround(text: string, start: number, end: number): { sureTo: number; all: Set<number> } {
    const first = Math.max(0, start - SURROUNDINGS);
    const near = text.slice(first, end + 2 * SURROUNDINGS);
    const [from, to] = spacesAround(near, start - first, end - first);
    this.#limit.spend((to - from) * CLOSE_READING * 2);
    const all = new Set([first + to]);
    eachToken(near.slice(from, to), (at) => all.add(first + from + at));
    return { sureTo: Math.min(first + to, end + SURROUNDINGS), all };
  }
}
