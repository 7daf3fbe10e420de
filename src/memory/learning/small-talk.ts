// Tells a clause that may state a fact from one that only keeps the conversation going.

import { anyPhrase, isFirstPerson } from "../text/sentences.ts";
import { termsOf } from "../text/terms.ts";
import { PROGRESS, TALK, TROUBLE } from "../text/vocabulary.ts";

const THANKS_OR_GREETING = anyPhrase(
  `thanks?, thank you, thx, ty, cheers, (?:muchas )?gracias, merci, (?:vielen )?danke?, bedankt, grazie, obrigad[oa], tack, takk?
  kiitos, dzięk\\p{L}+, děkuj[iu], teşekkür\\p{L}*, спасибо, благодарю, дякую, ευχαριστώ, شكر\\p{L}\\p{M}?, תודה, धन्यवाद, शुक्रिया
  terima kasih, cảm ơn, (?:감사|고마|고맙)\\p{L}+
  hi, hello, hey, good (?:morning|afternoon|evening|night), bye, goodbye, see (?:you|ya), hola, buen[oa]s (?:días|tardes|noches)
  adiós, bonjour, bonsoir, salut, au revoir, hallo, guten? (?:morgen|tag|abend|nacht), tschüss, ciao, buongiorno, buonasera, olá
  bo(?:m dia|a tarde|a noite), tchau, hej, cześć, merhaba, привет, здравствуйте, пока, مرحبا, שלום, नमस्ते, 안녕\\p{L}*`,
  "g",
);
const THANKS_OR_GREETING_UNSPACED =
  /(?:谢谢|謝謝|多谢|感谢|[你您]好|再见)[你您们啊呀啦了]?|(?:どうも|ありがとう|おはよう|こんにちは|こんばんは|さようなら)(?:ございま(?:す|した))?|(?:ขอบคุณ|สวัสดี)(?:ครับ|ค่ะ)?/gu;

const ACKNOWLEDGEMENT = anyPhrase(
  `o?kk?, oke?a?y, alright, all right, got it, gotcha, i see, understood, noted, (?:so|very) much, a lot, no (?:problem|worries)
  never ?mind, np, wow, whoa, yay, [aoue]h+, u[gm]h?, huh, hm+, lol, lmao, (?:ha)+, he(?:he)+, (?:wh)?oops, sorry, please
  continue, proceed, go (?:on|ahead), keep going, try again
  vale, entendido, d'accord, alles klar, verstanden, va bene, capito, entendi, понятно, ясно, ладно, tamam
  好的, 好, 明白了?, 知道了, 收到, 了解(?:です|しました)?, (?:わ|分)かりました, 알겠\\p{L}+`,
  "g",
);

/** Yes, no and "good" in other languages. */
const ANSWER = anyPhrase(
  `s[ií], sì, oui, non, ja, nein, nee, nej, sim, não, nie, evet, hayır, да, нет, نعم, لا, हाँ, नहीं, 是的?, 不是, 对, はい, いいえ, 네, 아니요
  perfect[oa], perfetto, perfeito, parfait, genial, bien, bem, bene, (?:^|sehr |alles )gut(?! \\w), хорошо, отлично`,
  "g",
);
/** Words that are empty only here: not in "Love running" or "Bad back". "Quite" has the stem of "quit". */
const IDIOM = anyPhrase(
  `(?:love|like) (?:it|that|this), (?<=(?:be|get|go|come|right|'m) )back, (?:good|great|nice) (?:job|call|news)
  (?:sounds|looks|seems) \\p{L}+, ^sweet, like a, move on, as expected, \\d+ ?(?:sec|min)\\w*, quite`,
  "g",
);
/** Common words that tell of a person, a liking, a state or a habit. */
const PERSONAL =
  anyPhrase(`s?he, him, his, her, they, loves?, broke, (?:am|i'?m) will, i(?: have| am|'?m) an?(?! question| bit| little), (?:at|of|off) work
  (?:day|night|morning|afternoon|evening|weekend)s`);
const NAME = /(?<=\p{Ll} |'[ms] )\p{Lu}\p{L}/u;
/** With these, "I" speaks of the task at hand: "I'll run it". */
const AT_HAND = anyPhrase("it, that, this, i'll, let me");
/** What follows is what the assistant did. */
const THANKS_FOR = /^(?:thanks?|thank you|thx)(?: \w+){0,2} for(?: \w+){1,4}\W*$/i;
const YES_OR_NO_SIGN = /[👍👎✅❌✔]/u;
/** The word after a thanks or a greeting is its ornament or a name: "danke schön", "Hello Max". */
const ORNAMENT = /^\P{L}*\0 (?:(?![\u0e00-\u9fff])\p{L}){1,8}[^\p{L}\p{N}]*$/u;
/** English ornaments are in the vocabulary, so "thanks vegan" is read. */
const ENGLISH_WORD_AFTER = /(?:[Tt]hank(?:s| you)|[Hh](?:i|ey|ello)) \p{Ll}/u;

/** A `courtesy` says nothing, an `answer` says something only after a question, and undefined may say more. */
export function smallTalkIn(clause: string): "courtesy" | "answer" | undefined {
  // A letter that is drawn out, as in "okkk", counts once.
  const plain = clause.replace(/(\p{L})\1{2,}/gu, "$1").replace(THANKS_OR_GREETING_UNSPACED, " ");
  const rest = plain.replace(ACKNOWLEDGEMENT, " ").replace(THANKS_OR_GREETING, "\0");
  if (!/[\p{L}\p{N}]/u.test(rest)) return YES_OR_NO_SIGN.test(rest) ? "answer" : "courtesy";
  if (ORNAMENT.test(rest) && !ENGLISH_WORD_AFTER.test(plain)) return "answer";
  const words = rest.replace(ANSWER, " ").replace(IDIOM, " ");
  if (PERSONAL.test(words) || NAME.test(rest)) return undefined;
  const ofUser = isFirstPerson(rest) && !AT_HAND.test(rest);
  if (!isFirstPerson(rest) && THANKS_FOR.test(plain)) return "answer";
  const isEmpty = (term: string): boolean => TALK.has(term) || (!ofUser && (PROGRESS.has(term) || TROUBLE.has(term)));
  return termsOf(words).every(isEmpty) ? "answer" : undefined;
}
