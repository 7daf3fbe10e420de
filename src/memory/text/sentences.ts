// Cuts a user's text into sentences, and notices those in which the writer speaks of themselves.

export const sentencesOf = (text: string): string[] =>
  text
    .replaceAll("’", "'")
    .split(/(?<=[.!?])\s+|(?<=[。！？])|\n/)
    .map((sentence) => sentence.trim())
    .filter((sentence) => sentence !== "");

/** Matches any of these words or phrases, whole. They are patterns, set apart by commas or lines. */
export function anyPhrase(phrases: string, flags = ""): RegExp {
  const choices = phrases.trim().split(/\s*[,\n]\s*/);
  return new RegExp(`(?<![\\p{L}\\p{M}\\p{N}])(?:${choices.join("|")})(?![\\p{L}\\p{M}\\p{N}])`, `iu${flags}`);
}

/** Spanish, Italian and Portuguese drop the pronoun, so their commonest verbs stand in for it. */
const FIRST_PERSON = anyPhrase(`i(?![.=+\\])]), im, ive, (?<!(?:tell|show|let) )me, my, mine, myself, we, our, ours
  ich, mich, mir, mein(?:e[mnrs]?)?, wir, unser(?:e[mnrs]?)?, ik, mijn, wij
  je, j(?='), (?<!-)moi, mon, ma, mes, nous, notre
  yo, m[ií], mis, nuestr[oa]s?, soy, estoy, tengo, puedo, debo, vivo
  io, mi[oae], miei, sono, ho, posso, devo, eu, meus?, minhas?, sou, estou, tenho
  я, мне, меня, мо[йяёеию], моего, моей, мы, нас, наш[аеи]?, jestem, mam, mój, moj[ae], mnie, benim, saya, aku, tôi
  أنا, لدي, عندي, मैं, मुझे, मेर[ाीे], אני, שלי, 저는, 제가?, 나는, 내가?`);
/** These scripts put no spaces around a word. */
const FIRST_PERSON_UNSPACED = /我|私|僕|俺|ฉัน|ผม/;

export const isFirstPerson = (text: string): boolean => FIRST_PERSON.test(text) || FIRST_PERSON_UNSPACED.test(text);
