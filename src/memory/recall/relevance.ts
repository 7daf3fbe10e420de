// Keeps private facts out of the prompts of requests that have nothing to do with them.

import { queryOf } from "../retriever.ts";
import type { CandidateMemory } from "../search/ground.ts";
import type { MemoryIndex } from "../search/index.ts";
import { closeness, dateIn } from "../text/dates.ts";
import { isFirstPerson, sentencesOf } from "../text/sentences.ts";
import { askedIn, termsOf } from "../text/terms.ts";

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

const termSet = (words: string): ReadonlySet<string> => new Set(termsOf(words));

/** Words that any two texts may share, whatever their subjects. */
const COMMON = termSet(`take make get go come give put keep let use need want like know think say tell see look find try
  work help time day week month year long good best new old first last next one two three thing way user`);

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
/** Long words are rare, and have few meanings. So have words of several Chinese, Japanese or Korean characters. */
const SPECIFIC = /[\p{L}\p{M}]{8,}|[\p{sc=Han}\p{sc=Katakana}\p{sc=Hangul}\p{sc=Thai}ー]{2,}/gu;
/** Capitalised words in a row, other than at the start of a sentence. */
const NAME = /(?<=[\p{Ll}\p{N},] )\p{Lu}[\p{L}\p{N}]+(?: \p{Lu}[\p{L}\p{N}]+)*/gu;

const namesIn = (text: string): string[][] => (text.match(NAME) ?? []).map(termsOf).filter(({ length }) => length > 0);

interface Sentence {
  terms: Set<string>;
  /** Its terms that may name a subject, and those of them that are enough alone. */
  subjects: string[];
  specific: ReadonlySet<string>;
  names: string[][];
  aboutUser: boolean;
}

function sentenceOf(text: string): Sentence {
  const terms = askedIn(text);
  const grammar = FOREIGN_FUNCTION_WORDS.filter((words) => [...terms].filter((term) => words.has(term)).length > 1);
  const isSubject = (term: string): boolean =>
    !COMMON.has(term) && !/^\d{1,3}$|^[a-zа-я]$/.test(term) && !grammar.some((words) => words.has(term));
  return {
    terms,
    subjects: [...terms].filter(isSubject),
    specific: new Set(termsOf((text.match(SPECIFIC) ?? []).join(" ")).filter(({ length }) => length > 1)),
    names: namesIn(text),
    aboutUser: isFirstPerson(text) || ABOUT_USER.test(text),
  };
}

/** One ordinary word in common is chance, as in "tennis court" and "court date", unless the sentence is about the user. */
function concerns(sentence: Sentence, { memory, supports }: CandidateMemory, index: MemoryIndex): boolean {
  const { terms, subjects, specific, names, aboutUser } = sentence;
  const inMemory = (term: string): boolean => index.contains(memory.id, term);
  const shared = subjects.filter(inMemory);
  const held = [...terms].filter(inMemory).length;
  // Only the best few matches of a facet are listed as supporting it.
  const answers = held > 0 && (supports.length > 0 || 2 * held > terms.size);
  // "Where do I work?" asks for "Works at Bosch", and "How does this work?" does not.
  if (shared.length === 0) return aboutUser && answers;
  return (
    aboutUser ||
    answers ||
    shared.filter(({ length }) => length > 1).length > 1 ||
    shared.some((term) => specific.has(term)) ||
    names.some((name) => name.every(inMemory)) ||
    namesIn(memory.content.slice(0, MAX_READ)).some((name) => name.every((term) => terms.has(term)))
  );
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
