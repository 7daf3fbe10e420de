// Knows the phrases that state no fact: thanks, greetings, and words such as "yes" that only answer.

import { anyPhrase } from "../text/sentences.ts";
import { FUNCTION_WORDS } from "../text/terms.ts";

const THANKS_OR_GREETING = anyPhrase(
  `thanks?, thank you, thx, ty, cheers, gracias, merci, danke?, bedankt, grazie, obrigad[oa], tack, takk?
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
  `o?kk?, okay, alright, all right, got it, i see, understood, noted, makes sense, fair enough, (?:i )?appreciate it
  so much, very much, a lot, for now, that helps, that worked, no (?:problem|worries), never mind, that's (?:all|it), how are you
  wow, oh, ah, hmm?, lol, (?:ha)+, oops, sorry, please, continue, proceed, go (?:on|ahead), keep going, try again
  vale, entendido, d'accord, alles klar, verstanden, va bene, capito, entendi, понятно, ясно, ладно, tamam
  好的, 好, 明白了?, 知道了, 收到, 了解(?:です|しました)?, (?:わ|分)かりました, 알겠\\p{L}+`,
  "g",
);

/** These, and function words such as "both", say something only in answer to a question. */
const ANSWER = anyPhrase(
  `y(?:es|eah|ep|up), sure, of course, nope, nah, none, really, maybe, right, correct, exactly, (?:sounds|looks) \\p{L}+(?: to me)?
  good, fine, great, cool, nice, perfect, awesome, excellent, brilliant, amazing, super, lgtm, done, one, next, now, later, today
  s[ií], sì, oui, non, ja, nein, nee, nej, sim, não, nie, evet, hayır, да, нет, نعم, لا, हाँ, नहीं, 是的?, 不是, 对, はい, いいえ, 네, 아니요
  perfect[oa], perfetto, perfeito, parfait, genial, bien, bem, bene, gut, хорошо, отлично`,
  "g",
);
const YES_OR_NO_SIGN = /[👍👎✅❌✔]/u;
const WORD = /[\p{L}\p{N}][\p{L}\p{M}\p{N}]*(?:'\p{L}+)?/gu;
/** One short word. A run of a script with no spaces may be a whole sentence. */
const SHORT_WORD = /^[^ \u0e00-\u9fff]{1,8}$/;

const wordsOf = (text: string): string[] => (text.match(WORD) ?? []).map((word) => word.split("'")[0] as string);

/** A `courtesy` says nothing, an `answer` says something only after a question, and undefined may say more. */
export function smallTalkIn(clause: string): "courtesy" | "answer" | undefined {
  // A letter that is drawn out, as in "okkk", counts once.
  const plain = clause.toLowerCase().replace(/(\p{L})\1{2,}/gu, "$1");
  const text = plain.replace(THANKS_OR_GREETING_UNSPACED, " ").replace(ACKNOWLEDGEMENT, " ");
  const rest = text.replace(THANKS_OR_GREETING, " ");
  if (wordsOf(rest).length === 0) return YES_OR_NO_SIGN.test(rest) ? "answer" : "courtesy";
  // The word beside a thanks or a greeting is its ornament or a name: "danke schön", "Hello Max".
  if (rest !== text && SHORT_WORD.test(wordsOf(rest).join(" "))) return "answer";
  // "I am Will" has nothing but function words.
  const isEmpty = (word: string): boolean => FUNCTION_WORDS.has(word) && word !== "i" && word !== "my";
  return wordsOf(rest.replace(ANSWER, " ")).every(isEmpty) ? "answer" : undefined;
}
