// The commonest English words of a chat, by how little they tell. Any other word may be a fact, or name a subject.

import { termsOf } from "./terms.ts";

export const termSet = (words: string): ReadonlySet<string> => new Set(termsOf(words));

/** They keep a conversation going: they judge, hesitate, ask for time, or speak of what was just said. */
export const TALK =
  termSet(`yes yeah yea yep yup sure course nope nah none maybe perhaps right correct true wrong indeed agree
  good fine great cool nice neat perfect awesome excellent brilliant amazing wonderful fantastic lovely beautiful super
  best better worse bad terrible useless helpful useful interesting weird odd strange funny fair clear unclear confused
  really exactly totally absolutely definitely actually basically probably honestly seriously literally obviously finally
  pretty almost nearly enough less bit little lot ton million kinda anyway else instead already still now later soon today
  tomorrow once next last first one whatever nothing anyone way real quick pls plz btw tho gonna wanna gotta lemme dunno
  wait hold hang bear moment minute min second sec time ready think thought guess suppose wonder hope wish know mean say tell
  ask understand follow get try check look sound seem need want let give take make go come keep help appreciate glad
  forget ignore skip scratch figure notice realise realize question idea point thing stuff sense mistake fault apologies
  pardon excuse worry problem welcome bother matter dont didnt doesnt cant isnt thats whats im ive lgtm brb idk nvm omg wtf
  dang damn darn meh yikes phew jeez gosh geez argh aha woah hooray bingo voila bravo kudos congrats congratulations yo howdy
  hiya sup greetings okie okey dokey alrighty aye ack tysm tyvm kthx thanx ta ttyl gtg cya imo fyi asap ya u ur pleasure
  obliged grateful impressive incredible outstanding superb terrific fabulous splendid epic solid smart clever ideal handy
  reasonable sensible decent awful horrible annoying frustrating ridiculous silly stupid dumb crazy hilarious curious
  precisely certainly surely apparently unfortunately hopefully completely entirely truly slightly somewhat mostly kindly
  anyhow otherwise meanwhile either everything everyone somebody someone anybody tight hurry advance delay typo
  charm info believe remind misunderstood misread clarification explanation suggestion advice tip patience effort
  attempt approach third previous latter former disregard anytime shortly bunch heaps`);

/** They say that something went wrong. */
export const TROUBLE = termSet("error fail crash bug stuck slow issue trouble");

/** They say how a task is going. Of the user they may say more: "I work", "I can't see", "I'm not well". */
export const PROGRESS =
  termSet(`work run test build fix solve sort change update finish complete start stop load show see
  find read write send put use turn open close pass happen repeat explain rephrase clarify elaborate expand redo cancel
  carry talk chat speak catch save nail rock step part version detail message result output option
  plan deal trick luck spot well long longer short shorter simpler faster different similar easy ahead far end side
  day night morning afternoon evening weekend care man mate dude buddy friend guys bro legend star genius lifesaver
  broken shot roger stand set enjoy resume pause restart refresh reload click paste apply compile submit confirm approve accept resolve
  succeed success progress begin wrap shorten simplify improve adjust tweak double slowly line page`);

/** They have several meanings or fit any subject, many of them in computing, so two texts may share one by chance. */
export const AMBIGUOUS =
  termSet(`account address age air amount application apply area attack back balance bank bar base block
  board body book box branch business call capital card case cause cell center centre character charge class client code color
  column command company component condition connection content control copy cost count country cover credit current cut cycle
  data date development deadline document drive drop element email environment event exception experience expire face fall
  field file fire flow form free front full function game general group hand handle hard head heavy high history home hour
  house image important index information input interest item key kind language large late lead left level library license
  licence life light line link list live local lock log lose loss low machine main manage manager mark master match member
  memory method miss mode model name network note number object office online order package page paper parent pay performance
  period person pick piece place play port position positive negative power present primary private process product program
  project property public pull push rate receive record recover release remote report request resource response return
  review role room root round rule school score screen secret security server service session set share sign size small
  source space stage state status store string study style support switch system table target task team term text title
  top track tree type unit value view watch water window word world behind big dollar euro pound add move leave job example`);
