// Keeps private facts out of the prompts of requests that have nothing to do with them.

import { queryOf } from "../retriever.ts";
import type { CandidateMemory } from "../search/ground.ts";
import type { MemoryIndex } from "../search/index.ts";
import { closeness, dateIn } from "../text/dates.ts";
import { isFirstPerson, sentencesOf } from "../text/sentences.ts";
import { askedIn, termsOf } from "../text/terms.ts";
import { AMBIGUOUS, PROGRESS, TALK, TROUBLE, termSet } from "../text/vocabulary.ts";

const MAX_READ = 500;
/** The question ends here, or goes on with a time alone: "What did I say about Paris?" has a subject to match. */
const END = String.raw`(?: (?:so far|earlier|before|already|yesterday|recently|again|last(?: time| week)?|just now))*(?:,? please)?\s*(?:[.?!,]|$)`;

const ABOUT_MEMORY = new RegExp(
  [
    String.raw`\b(?:know|remember|recall|learn(?:ed|t)|stored?|saved?|noted?|have|got|tell me|everything|anything) (?:about|of|on) (?:me|myself)${END}`,
    String.raw`\b(?:what|anything) (?:else )?(?:do |can |did |have )?you (?:still )?(?:remember(?:ed)?|recall|saved?|stored?)${END}`,
    String.raw`\b(?:you (?:still )?(?:remember|know) (?:me|who i am)|who am i|describe me)${END}`,
    String.raw`\bwhat (?:did |have |were |was )?(?:i|we)(?:'ve| have| were)? (?:just |last )?(?:tell|told|say|said|mention|discuss|talk|chat|speak|spoke|work)\w*(?: to)?(?: you)?(?: about| on)?${END}`,
    String.raw`\b(?:what are|list|show me|tell me|know|remember) my (?:preferences|interests|likes|details)${END}`,
    String.raw`\bwhere (?:did we (?:leave off|stop)|we left off|were we)${END}`,
    String.raw`\b(?:our (?:last|previous|earlier|past) (?:conversation|chat|session)s?|(?:in|list|show(?: me)?) (?:your|my) memor(?:y|ies))${END}`,
    "(?:sabes|recuerdas) (?:de|sobre) m[ií](?![\\p{L} ])|sais-tu (?:de|sur) moi|tu sais (?:de|sur) moi|wei(?:ß|ss)t du über mich",
    "sai di me\\b|sabe sobre mim|знаешь обо мне|(?:记得|了解)我(?:吗|什么|多少)|关于我的?(?:什么|哪些)|私について",
  ].join("|"),
  "iu",
);

/** Such as "What do you know about me?", whose words match no memory though it asks for them. */
export function asksAboutMemory(query: string): boolean {
  return ABOUT_MEMORY.test(query.slice(-MAX_READ).replaceAll("’", "'"));
}

/** Words that any two texts may share, whatever their subjects. */
const EMPTY = new Set([
  ...TALK,
  ...termSet("put use like see find work day week month year long new old two three user recommend suggest"),
]);
const COMMON = new Set([...PROGRESS, ...TROUBLE, ...AMBIGUOUS]);

/** The index keeps other languages' function words, since "die" and "son" are also English. */
const FOREIGN_FUNCTION_WORDS = [
  "der die das den dem des ein eine einen und oder ist sind bin hat habe ich mir mich mein meine sie es wie wer im mit von zu für auf nicht noch",
  "el la los las un una y o es son está de del en con por para que qué cómo cuál se su mi no lo al más",
  "le la les un une et ou est sont suis de du des en avec pour que qui quel quelle je moi mon ma mes il elle ne pas dans sur",
  "il lo la gli le un una e è sono di del della da con per che come mi mio mia non si ho ha",
  "o os um uma e é são de da em na com por para que como eu meu minha não se tem",
  "de het een en zijn van met voor op ik mijn niet wat hoe dat die",
  "и в на с у к о по не что как это я мне мой моя он она для из за",
].map(termSet);

/** A request for advice is about the user, even if it does not say "I". */
const ABOUT_USER = /\b(?:recommend|suggest|the user)/i;
/** Here "I" is anyone. */
const HOW_TO = /\bhow (?:do|can|would|should) (?:i|we)\b/gi;
/** Long words are rare, and have few meanings. So have words of several Chinese, Japanese or Korean characters. */
const SPECIFIC = /[\p{L}\p{M}]{8,}|[\p{sc=Han}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]{2,}/gu;
/** Capitalised words in a row, other than at the start of a sentence. */
const NAME = /(?<=[\p{Ll}\p{N},] )\p{Lu}[\p{L}\p{N}]+(?: \p{Lu}[\p{L}\p{N}]+)*/gu;
/** A place or a date, which anyone may ask about. */
const PLACE = /\b(?:in|on|at|to|from|of|since|every)(?: the| \d+)?(?: \p{Lu}[\p{L}\p{N}]+)+/gu;
const OWNED = /(?<=\b(?:my|our) )\S+(?: \S+)?/gi;
const OWNED_BY_USER = /(?<=\buser's )\S+/gi;
/** Two words side by side, unless the first is a verb. */
const NEIGHBOURS = /\b(?<!\b(?:to|i|we|you) )(?=([a-z]+[ -][a-z]+)\b)/gi;

const termsAt = (pattern: RegExp, text: string): string[][] =>
  [...text.matchAll(pattern)].map(([whole, part]) => termsOf(part ?? whole)).filter(({ length }) => length > 0);
const pairsIn = (text: string): string[][] => termsAt(NEIGHBOURS, text).filter(({ length }) => length === 2);

interface Sentence {
  terms: Set<string>;
  /** Its terms that may name a subject. */
  subjects: string[];
  specific: string[];
  names: string[];
  /** The terms just after "my". */
  owned: string[];
  /** The terms that stand side by side, if it is in English. */
  pairs: string[][];
  aboutUser: boolean;
  asksAdvice: boolean;
}

function sentenceOf(text: string): Sentence {
  const terms = askedIn(text);
  const grammar = FOREIGN_FUNCTION_WORDS.filter((words) => [...terms].filter((term) => words.has(term)).length > 1);
  const isSubject = (term: string): boolean =>
    !EMPTY.has(term) && !/^\d{1,3}$|^[a-zа-я]$/.test(term) && !grammar.some((words) => words.has(term));
  return {
    terms,
    subjects: [...terms].filter(isSubject),
    specific: termsAt(SPECIFIC, text).flatMap((word) => word.filter(({ length }) => length > 1)),
    names: termsAt(NAME, text).flat(),
    owned: termsAt(OWNED, text).flat(),
    pairs: grammar.length > 0 ? [] : pairsIn(text),
    aboutUser: isFirstPerson(text.replace(HOW_TO, "")) || ABOUT_USER.test(text),
    asksAdvice: ABOUT_USER.test(text),
  };
}

/** The commoner the shared words are, the more else must speak for the memory. */
function concerns(sentence: Sentence, { memory, supports }: CandidateMemory, index: MemoryIndex): boolean {
  const { terms, subjects, specific, names, owned, pairs, aboutUser, asksAdvice } = sentence;
  const inMemory = (term: string): boolean => index.contains(memory.id, term);
  const held = [...terms].filter(inMemory);
  if (held.length === 0) return false;
  const content = memory.content.slice(0, MAX_READ);
  const shared = subjects.filter(inMemory);
  const isRare = (term: string): boolean => subjects.includes(term) && (!COMMON.has(term) || names.includes(term));
  const rare = shared.filter(isRare);

  const isNamed = (term: string): boolean => names.includes(term) || rare.includes(term);
  if (termsAt(NAME, content.replace(PLACE, "")).some((name) => name.every(isNamed))) return true;
  // A capital at the start, as in "Mia is six", marks a name only if the sentence has it too.
  if (termsAt(/^\p{Lu}\p{L}+/gu, content).some(([first = ""]) => names.includes(first) && first !== "user"))
    return true;
  if (termsAt(OWNED_BY_USER, content).some(([term = ""]) => owned.includes(term) && shared.includes(term))) return true;
  const isPhrase = (pair: string[]): boolean =>
    pair.every((term) => shared.includes(term)) && pairsIn(content).some((other) => `${other}` === `${pair}`);
  if (pairs.some(isPhrase)) return true;

  const covers = 2 * held.length > terms.size;
  // "Where do I work?" asks for "Works at Bosch". "How does this work?" and "Why does my test fail?" ask for nothing.
  if (rare.length === 0) {
    const answers = covers || (asksAdvice && shared.length > 0 && shared.length === subjects.length);
    return aboutUser && answers && ![...terms].some((term) => TROUBLE.has(term));
  }
  if (covers || shared.filter(({ length }) => length > 1).length > 1) return true;
  // With a word that the memory lacks, it has another meaning: "tennis court", "Great Depression".
  const alters = (other: string): boolean => !inMemory(other) && (isRare(other) || names.includes(other));
  const isAltered = (term: string): boolean =>
    pairs.some(([first = "", second = ""]) =>
      second === term ? alters(first) : first === term && alters(second) && !specific.includes(term),
    );
  const isEnough = (term: string): boolean => aboutUser || specific.includes(term) || supports.length > 0;
  return rare.some((term) => owned.includes(term) || (isEnough(term) && !isAltered(term)));
}

const isTurn = ({ memory }: CandidateMemory): boolean => memory.kind === "episode" && memory.session_id !== null;

/** Refuses the candidates that share words with the query by chance. */
export function refuseCoincidences(index: MemoryIndex, text: string, candidates: CandidateMemory[]): void {
  if (candidates.length === 0) return;
  const query = queryOf(text);
  const sentences = sentencesOf(query).map(sentenceOf);
  const periods = dateIn(query, index.turns.years)?.periods ?? [];
  const unrelated = candidates.filter(
    (candidate) =>
      candidate.semantic === 0 &&
      closeness(candidate.memory.occurred_at, periods) === 0 &&
      !sentences.some((sentence) => concerns(sentence, candidate, index)),
  );
  // A turn of a stored conversation is also found by the turns around it.
  const inConversation = candidates.some((candidate) => isTurn(candidate) && !unrelated.includes(candidate));
  for (const candidate of unrelated) if (!(inConversation && isTurn(candidate))) candidate.refusal = "weak_match";
}
