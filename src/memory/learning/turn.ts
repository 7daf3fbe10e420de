// Decides whether a user's turn is worth an extraction call, and which question it answers. In doubt, it is worth one.

import { NOTICE_OPENING } from "../../base/transcript.ts";
import { queryOf } from "../retriever.ts";
import { anyPhrase, isFirstPerson, sentencesOf } from "../text/sentences.ts";
import { termsOf } from "../text/terms.ts";
import { AMBIGUOUS, PROGRESS, TROUBLE } from "../text/vocabulary.ts";
import { smallTalkIn } from "./small-talk.ts";

export interface LearnableTurn {
  text: string;
  /** What the model asked just before a short turn. */
  question?: string | undefined;
}

/** A longer turn is never trivial, and stands without its question. */
const SHORT = 200;
const MAX_QUESTION = 300;

const QUESTION = /^(?:what|who|when|where|why|how|which|is|are|was|were|do|does|did|can|could)\b.*\?$/is;
/** A verb that may also be a noun, as in "Test came back positive", needs an object or nothing after it. */
const TASK = new RegExp(
  "^(?:/[a-z-]+$|(?:(?:please|now|ok|yes) )*(?:" +
    "(?:translate|calculate|convert|define|summari[sz]e|fix|debug|refactor|rename|implement|revert|undo|retry|rerun|rebase" +
    String.raw`|write an?|explain (?:how|why|what|the)|tell me a)\b|` +
    String.raw`(?:run|test|build|commit|push|merge|deploy|ship|open|review|check|install)(?:\W*$| (?:the|an?|it|this|that|all|and|tests)\b)))`,
  "i",
);
const LASTING = anyPhrase(
  "always, never, every\\w*, whenever, each time, by default, from now, in (?:the )?future, remember",
);
/** By which a question or a task may say how the user wants to be served. */
const INSTRUCTION = anyPhrase("your?, before, after, answers?, repl(?:y|ies), responses?");
/** A yes or no to one of these is about the task at hand. */
const OFFER =
  anyPhrase(`anything else, (?:like|want) (?:me to|an?|more), (?:shall|should|can|may) i(?! ask| have| get your| call you| confirm)
  (?:does|did) (?:that|this|it) (?:help|work|make sense|answer)`);
/** First person, and yet about the task at hand: a wish, or something done to a thing that both sides know. */
const AT_WORK =
  /^(?:\w+,? )?(?:i|we)(?:(?:'d| would) like| need| want| think| wonder| get| tried| ran|(?:'m| am|'re| are) (?:try|gett)ing|(?:'ve| have| just| already)* (?!(?:am|are|live|work) )\w+ (?:the|this|that|it))\b/i;
/** It changes what was known, with no need of a subject: "Moved to Oslo". */
const NEWS =
  /^(?:(?:i|we)(?:'ve| have)? )?(?:just |actually,? )?(?:moved|relocated|switched|started|stopped|joined|married|divorced|quit|left|sold|bought|got an?)\b|\bno longer\b/i;
/** "Help me" and "Check my code", whatever the verb. */
const REQUEST =
  /^(?:please )?(?!(?:and|but|also|so|now|actually|yes|no|im) )\w+ (?:me|my|(?:an?|the)(?!.*\b(?:i|we)\b))\b/i;
const CODE_BLOCK = /```[\s\S]*?(?:```|$)/g;

const asks = (sentence: string): boolean => /[?？؟]|か。?$/.test(sentence);
const isOffer = (question: string): boolean => OFFER.test(question) && !LASTING.test(question);
const isImpersonal = (text: string): boolean => !isFirstPerson(text) && !LASTING.test(text) && !INSTRUCTION.test(text);

/** For each part of the text, how little it says, or undefined if it may state a fact. */
function partsOf(text: string): (ReturnType<typeof smallTalkIn> | "question")[] {
  return sentencesOf(text).flatMap((sentence) => {
    if (QUESTION.test(sentence) && isImpersonal(sentence)) return "question";
    if (NEWS.test(sentence)) return undefined;
    const clauses = sentence.split(/\s*[,;，、]\s*/);
    // "Fix cars" is a task, unless it answers "What do you do?".
    return clauses.map((clause) => (TASK.test(clause) && isImpersonal(clause) ? "answer" : smallTalkIn(clause)));
  });
}

/** The questions near the end of the model's message, without its other words or the gateway's notice. */
function questionIn(message: string, answer: string): string | undefined {
  const [own = ""] = message.split(NOTICE_OPENING, 1);
  const end = own.slice(-2 * MAX_QUESTION);
  const all = sentencesOf(end).filter(
    (each) => asks(each) || /\b(?:(?:tell|give|send|let) me (?:know )?(?:your|which)|tell me wh\w+)\b/i.test(each),
  );
  const open = all.filter((question) => !isOffer(question));
  const asked = open.length > 0 ? open : all.slice(-1);
  // "2" or "b" means the line of a list that bears this mark.
  const mark = /^\W*(?:option )?(\d|[a-f])\W*$/i.exec(answer)?.[1];
  const chosen = mark && new RegExp(`^[ *(]*${mark}[.)].*`, "im").exec(end)?.[0];
  if (chosen) asked.push(...(asked.length > 0 ? [] : (end.match(/^.*:$/m) ?? [])), chosen);
  return asked.join(" ").slice(-MAX_QUESTION).toWellFormed() || undefined;
}

/** Undefined for a trivial turn. `before` is the model's message that the turn follows, or empty. */
export function learnableTurn(text: string, before: string): LearnableTurn | undefined {
  if (text.length > SHORT) return { text };
  const parts = partsOf(text);
  const question = questionIn(before, text);
  if (parts.includes(undefined)) return { text, question };
  if (question === undefined || isOffer(question)) return undefined;
  // Even "ok" agrees to a lasting arrangement, or says how the user is.
  const takesAnyAnswer = LASTING.test(question) || /\bhow (?:is|are|was|were|do|did)\b.*\byour?\b/i.test(question);
  return parts.includes("answer") || (takesAnyAnswer && parts.includes("courtesy")) ? { text, question } : undefined;
}

/** Whether it reports on a thing rather than on its writer: "My tests are red", "I see an error". */
function isReport(sentence: string): boolean {
  const [thing = ""] = termsOf(/^(?:[Mm]y|[Oo]ur) (\w+)[^A-Z\d]*$/.exec(sentence)?.[1] ?? "");
  return PROGRESS.has(thing) || AMBIGUOUS.has(thing) || termsOf(sentence).some((term) => TROUBLE.has(term));
}

/** Whether the turn tells something about the user, and so may correct a memory with which it shares no word. */
export function tellsOfUser({ text, question }: LearnableTurn): boolean {
  const answersOfUser = question !== undefined && /\byour?\b/i.test(question) && !isOffer(question);
  const describesUser = (sentence: string): boolean =>
    isFirstPerson(sentence) &&
    !(REQUEST.test(sentence) || AT_WORK.test(sentence) || isReport(sentence) || smallTalkIn(sentence));
  return sentencesOf(queryOf(text.replace(CODE_BLOCK, "\n")))
    .filter((each) => !asks(each) && !TASK.test(each))
    .some((each) => NEWS.test(each) || (answersOfUser ? smallTalkIn(each) !== "courtesy" : describesUser(each)));
}
