// Turns text into the terms that are matched: folded, stemmed, and cut into words where a script has no spaces.

import { stem } from "porter2";

const list = (words: string): string[] => words.trim().split(/\s+/);

/** Words that carry grammar rather than a subject. In other languages, term weights do this work. */
export const FUNCTION_WORDS: ReadonlySet<string> = new Set(
  list(`
    a an the this that these those some any each every all both either neither no not nor other another such own same
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself she her hers
    herself it its itself they them their theirs themselves something anything
    what which who whom whose when where why how whether
    am is are was were be been being have has had having do does did doing done would shall should can cannot could
    will might must
    about above after against along among around as at before below between by down during for from in into of off on
    onto out over since through to toward towards under until up upon with within without
    and but or if so than then because while though although also too very just only there here again ever yet
    more most much many please
    的 了 是 在 我 你 他 她 它 们 吗 呢 吧 和 对 有 我的 你的 我们 什么 哪 哪里 哪个 谁 怎么 这 那
    私 何 です ます から まで した して
  `),
);

/** English forms that no stemmer reaches, each after its plain form. Those with a second meaning are left out. */
const PLAIN_FORMS: ReadonlyMap<string, string> = new Map(
  list(`
    become:became begin:began:begun break:broke:broken bring:brought build:built buy:bought catch:caught
    choose:chose:chosen come:came draw:drew:drawn drink:drank:drunk drive:drove:driven eat:ate:eaten feed:fed feel:felt
    fight:fought find:found fly:flew:flown forget:forgot:forgotten get:got:gotten give:gave:given go:went:gone:goes
    grow:grew:grown hear:heard hide:hid:hidden hold:held keep:kept know:knew:known lead:led learn:learnt lend:lent
    lose:lost make:made mean:meant meet:met pay:paid ride:rode:ridden run:ran say:said see:saw:seen seek:sought
    sell:sold send:sent sing:sang:sung sit:sat sleep:slept speak:spoke:spoken spend:spent stand:stood
    steal:stole:stolen swim:swam take:took:taken teach:taught tell:told think:thought throw:threw:thrown
    understand:understood wake:woke:woken wear:wore:worn win:won write:wrote:written
    child:children foot:feet man:men mouse:mice person:people tooth:teeth wife:wives woman:women
  `).flatMap((group) => {
    const [plain = "", ...forms] = group.split(":");
    return forms.map((form) => [form, plain] as const);
  }),
);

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
