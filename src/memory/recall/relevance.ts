// Keeps private facts out of the prompts of requests that have nothing to do with them.

import type { CandidateMemory } from "../search/ground.ts";
import type { MemoryIndex } from "../search/index.ts";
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

/** Words that any two texts may share, whatever their subjects. */
const COMMON = new Set(
  termsOf(`take make get go come give put keep let use need want like know think say tell see look find try work help
    time day week month year long good best new old first last next one two three thing way user`),
);

const isCommon = (term: string): boolean => COMMON.has(term) || /^\d{1,3}$/.test(term);

/** Refuses a weak match that shares only such words, or small numbers, with the query: "17*23" and "17 Elm Street". */
export function refuseCoincidences(index: MemoryIndex, query: string, candidates: CandidateMemory[]): void {
  let asked: string[] | undefined;
  for (const candidate of candidates) {
    const { memory, supports, semantic } = candidate;
    // A turn of a conversation is also found by the turns around it.
    const isTurn = memory.kind === "episode" && memory.session_id !== null;
    if (isTurn || supports.length > 0 || semantic > 0) continue;
    asked ??= [...askedIn(query)];
    const shared = asked.filter((term) => index.contains(memory.id, term));
    if (shared.length > 0 && shared.every(isCommon)) candidate.refusal = "weak_match";
  }
}
