// Turns text into the terms that are matched: folded, stemmed, and cut into words where a script has no spaces.

import { stem } from "porter2";
import { FUNCTION_WORDS, PLAIN_FORMS } from "./words.ts";

const UNSPACED = "\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}ー\\p{sc=Thai}\\p{sc=Lao}\\p{sc=Khmer}\\p{sc=Myanmar}";
const SPACED = `(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])`;
// Runs are bounded because the segmenter's time grows with the square of its input.
const WORD = new RegExp(`[${UNSPACED}]{1,200}|${SPACED}{1,64}(?:'[a-z]{1,2}(?![a-z]))?`, "gu");
const ASCII_WORD = /[a-z0-9]{1,64}(?:'[a-z]{1,2}(?![a-z]))?/g;
const IS_UNSPACED = new RegExp(`^[${UNSPACED}]`, "u");
/** Accents, and the optional vowel points of Hebrew and Arabic. Other scripts' marks are part of their spelling. */
const ACCENTS = /[\u0300-\u036f]|[\u0591-\u05bd]|[\u05c1-\u05c2]|[\u064b-\u065f]/g;
const PLAIN_LETTERS: Record<string, string> = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i", "’": "'" };
const MAX_REMEMBERED = 50_000;

const stems = new Map<string, string>();
let segmenter: Intl.Segmenter | undefined;

function fold(text: string): string {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(ACCENTS, "")
    .replace(/[ßæœøłđı’]/g, (letter) => PLAIN_LETTERS[letter] ?? letter)
    .normalize("NFC");
}

/** Empty for a function word. */
function stemOf(written: string): string {
  const [word = "", ending] = written.split("'");
  if (ending === "t" || FUNCTION_WORDS.has(word)) return "";
  if (/\d/.test(word)) return word.replace(/^(\d+)(st|nd|rd|th)$/, "$1");
  // Joins British and American spellings, and pairs such as "allergy" and "allergic".
  return stem((PLAIN_FORMS.get(word) ?? word).replace(/(?<=[a-z]{3})our/, "or")).replace(/(?<=.{5})i$/, "");
}

function pushPairs(word: string, terms: string[]): void {
  const letters = [...word];
  for (let at = 1; at < letters.length; at++) terms.push(`${letters[at - 1]}${letters[at]}`);
}

/** A dictionary cuts the same characters differently from one sentence to the next, so Han words count by their parts. */
function pushUnspaced(run: string, terms: string[]): void {
  segmenter ??= new Intl.Segmenter("en", { granularity: "word" });
  for (const { segment, isWordLike } of segmenter.segment(run)) {
    if (!isWordLike || FUNCTION_WORDS.has(segment) || /^\p{sc=Hiragana}$/u.test(segment)) continue;
    const han = segment.match(/\p{sc=Han}/gu);
    terms.push(...(han ?? [segment]));
    if (han) pushPairs(han.join(""), terms);
  }
}

const REQUEST = /\b(?:(?:tell|remind|show|give) me|you (?:know|remember|recall))\b/gi;

/** The terms of a query, without the words that only ask, as in "Do you remember my name?". */
export function askedIn(query: string): Set<string> {
  return new Set(termsOf(query.replace(REQUEST, " ")));
}

/** Stops at the first term. */
export function hasTerms(text: string): boolean {
  for (let start = 0; start < text.length; ) {
    const end = text.indexOf(" ", start + 1) + 1 || text.length;
    if (termsOf(text.slice(start, end)).length > 0) return true;
    start = end;
  }
  return false;
}

/** In order, with repeats and without function words. */
export function termsOf(text: string): string[] {
  const ascii = !/[\u0080-\uffff]/.test(text);
  const terms: string[] = [];
  for (const word of (ascii ? text.toLowerCase().match(ASCII_WORD) : fold(text).match(WORD)) ?? []) {
    let term = stems.get(word);
    if (term === undefined) {
      if (IS_UNSPACED.test(word)) {
        pushUnspaced(word, terms);
        continue;
      }
      // Korean joins its particles to the word.
      if (/^\p{sc=Hangul}{3}/u.test(word)) {
        pushPairs(word, terms);
        continue;
      }
      if (stems.size === MAX_REMEMBERED) stems.clear();
      // A copy, because a slice would keep the whole text alive.
      const own = Buffer.from(word).toString();
      term = stemOf(own);
      stems.set(own, term);
    }
    if (term) terms.push(term);
  }
  return terms;
}
