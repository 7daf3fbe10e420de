// Decides whether a user's turn is worth an extraction call, and which question it answers. In doubt, it is worth one.

import { NOTICE_OPENING } from "../../base/transcript.ts";

/** A longer turn is never trivial, and stands without its question. */
const SHORT = 200;
const MAX_QUESTION = 300;
const MAX_COURTESY_WORDS = 12;

const only = (phrases: string): RegExp =>
  new RegExp(
    `^(?:(?:${phrases
      .trim()
      .split(/\s*[,\n]\s*/)
      .join("|")})(?: |$))*$`,
    "u",
  );

const COURTESIES = `ok, okay, k, kk, alright, all right, got it, i see, understood, noted, makes sense, that makes sense
  thanks, thank you, thx, ty, cheers, many thanks, so much, very much, a lot, again, appreciate it, that helps, that worked
  great, cool, nice, perfect, awesome, excellent, sounds good, wow, oh, ah, hm+, lol, ha(?:ha)+, oops, sorry, no problem
  hi, hello, hey, there, good (?:morning|afternoon|evening|night), how are you, bye, goodbye, see you, later
  please, continue, go on, go ahead, keep going, try again, never mind, that's all, that's it
  gracias, hola, vale, merci, beaucoup, bonjour, salut, d'accord, danke, hallo, grazie, ciao, obrigad[oa], спасибо, привет
  谢谢, 你好, 好的, ありがとう(?:ございます)?, こんにちは`;
const COURTESY = only(COURTESIES);
/** These say something only as the answer to a question. */
const YES_OR_NO = only(`${COURTESIES}
  yes, yeah, yep, yup, sure, of course, no, nope, nah, not really, maybe, right, correct, exactly, good, fine
  sí, si, oui, non, ja, nein, sim, não, да, нет, 是, 是的, 不是, はい, いいえ`);

const QUESTION = /^(?:what|who|when|where|why|how|which|is|are|was|were|do|does|did|can|could)\b.*\?$/is;
const TASK = /^(?:translate|calculate|convert|define|summari[sz]e|write an?|explain (?:how|why|what|the)|tell me a)\b/i;
/** By which a question or a task may still tell something about the user, or about how to answer them. */
const PERSONAL =
  /\b(?:i|im|(?<!tell )me|my|mine|myself|we|us|our|you|your|always|never|every\w*|from now|remember|answers?|repl(?:y|ies)|responses?)\b/i;
/** A yes or no to one of these is about the task at hand. */
const OFFER =
  /\b(?:anything else|(?:like|want) (?:me to|an?|more)|(?:shall|should|can|may) i|(?:does|did) (?:that|this|it) (?:help|work|make sense|answer))\b/i;
const LASTING = /\b(?:always|never|from now|in (?:the )?future|remember)\b/i;

const sentencesOf = (text: string): string[] =>
  text
    .trim()
    .split(/(?<=[.!?])\s+|(?<=[。！？])|\n\s*/)
    .map((sentence) => sentence.trim());

function consistsOf(phrases: RegExp, text: string): boolean {
  const words =
    text
      .toLowerCase()
      .replaceAll("’", "'")
      .match(/[\p{L}\p{N}][\p{L}\p{M}\p{N}']*/gu) ?? [];
  // Phrases overlap, so a long run of them could be split in too many ways to try.
  return words.length <= MAX_COURTESY_WORDS && phrases.test(words.join(" "));
}

const isCourtesy = (sentence: string): boolean => consistsOf(COURTESY, sentence);

function statesNothing(sentence: string): boolean {
  if (isCourtesy(sentence)) return true;
  return (QUESTION.test(sentence) || TASK.test(sentence)) && !PERSONAL.test(sentence);
}

/** Whether the turn has nothing but questions, tasks and courtesies, personal or not. */
export function onlyAsks(text: string): boolean {
  return sentencesOf(text).every((sentence) => /[?？؟]$/.test(sentence) || TASK.test(sentence) || isCourtesy(sentence));
}

/** The last question near the end of the model's message, without its other words or the gateway's notice. */
function questionIn(message: string): string | undefined {
  const [own = ""] = message.split(NOTICE_OPENING, 1);
  const question = sentencesOf(own.slice(-2 * MAX_QUESTION)).findLast((sentence) => /[?？؟]/.test(sentence));
  return question?.slice(-MAX_QUESTION).toWellFormed();
}

/** Undefined for a trivial turn. `before` is the model's message that the turn follows, or empty. */
export function learnableTurn(text: string, before: string): { text: string; question?: string } | undefined {
  if (text.length > SHORT) return { text };
  if (sentencesOf(text).every(statesNothing)) return undefined;
  const question = questionIn(before);
  if (!consistsOf(YES_OR_NO, text)) return question === undefined ? { text } : { text, question };
  return question === undefined || (OFFER.test(question) && !LASTING.test(question)) ? undefined : { text, question };
}
