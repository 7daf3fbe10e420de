// How much a term says about a memory's subject, before the scope's own statistics are known.

import { termsOf } from "../../text/terms.ts";

/** Whom a memory is about, and the small change of speech. A conversation has no need to repeat them. */
const FILLER = `
  user customer client caller guest member patient employee person
  ok okay yes yeah oh um uh hi hello hey thanks thank sorry sure well really actually maybe quite still even now
  always never usually often sometimes currently recently already once also`;

/** Words that frame a fact, and everyday words that fit any subject. */
const FRAME = `
  prefer like love enjoy hate dislike favourite want need wish avoid interested
  ask say tell mention report request note think know feel mean talk discuss
  use have get go come make take give keep put let look see find try start stop work live call name plan
  good great bad new old big small long little last next first
  one two three time day week month year today tomorrow yesterday ago thing lot way kind bit per`;

const WEIGHTS: ReadonlyMap<string, number> = new Map([
  ...termsOf(FRAME).map((term) => [term, 0.3] as const),
  ...termsOf(FILLER).map((term) => [term, 0.15] as const),
]);

/** 1 for a word that names a subject. */
export const weightOf = (term: string): number => WEIGHTS.get(term) ?? 1;
