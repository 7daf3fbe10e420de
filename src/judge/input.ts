// Writes the text that the rules are given.

import type { CallText } from "../base/calls.ts";
import { messageOf } from "../base/errors.ts";
import { writeJson } from "../base/json/value.ts";
import type { FactName, PolicyInput } from "../policy/input.ts";
import { adviceError, type Doubt } from "./doubts.ts";
import type { Conversation, DrawnFacts } from "./facts/conversation.ts";
import { type GuardSource, tracesValues, trustOf, valuesToTrace } from "./guard.ts";
import type { ParsedArguments } from "./parsers/arguments.ts";

/** The part of the input that is the same for every bundle. */
export type CommonInput = Omit<PolicyInput, "doubts" | "parsed" | FactName>;

export interface InputSource extends GuardSource {
  known: CommonInput;
  doubts: readonly Doubt[];
  conversation: Conversation;
  /** The other calls of its choice. */
  others?: readonly CallText[];
}

export function timeOf(now: Date): PolicyInput["time"] {
  return { unix_ms: now.getTime(), rfc3339: now.toISOString() };
}

export const codesOf = (doubts: readonly Doubt[]): Doubt["code"][] => [...new Set(doubts.map(({ code }) => code))];

/** A model wrote the user's messages, and what a model wrote is no origin. */
function withoutUser({ origins, last_user_message, ...others }: DrawnFacts): DrawnFacts {
  const kept = Object.entries(origins ?? {}).map(([value, all]) => [value, all.filter((origin) => origin !== "user")]);
  return {
    ...others,
    ...(last_user_message !== undefined && { last_user_message: "" }),
    ...(origins && { origins: Object.fromEntries(kept) }),
  };
}

export interface WrittenInput {
  text: string;
  doubts: Doubt[];
}

/** Draws the facts once, and writes the input for any doubts. A wanted fact that cannot be had is one more doubt. */
export function inputWriter(
  question: InputSource,
  wanted: ReadonlySet<FactName>,
  { parsed, doubts: ofParsing }: ParsedArguments,
): (doubts: readonly Doubt[]) => WrittenInput {
  const { known, conversation } = question;
  const ofFacts = [...ofParsing];
  let facts: DrawnFacts = {};
  try {
    facts = conversation.facts(wanted, known.call.arguments, question.others);
    if (question.governance.user_messages === "untrusted") facts = withoutUser(facts);
    if (wanted.has("sources") || tracesValues(known.binding)) {
      const values = valuesToTrace(question, known.call.arguments, known.binding?.targets ?? [], wanted.has("sources"));
      facts.sources = conversation.sources(values, trustOf(question.governance));
    }
  } catch (error) {
    ofFacts.push(adviceError(messageOf(error)));
  }
  const { history, ...others } = facts;
  return (given) => {
    const doubts = [...given, ...ofFacts];
    const text = writeJson({ ...known, doubts: codesOf(doubts), ...others, parsed });
    // The history comes first, so that the inputs of one conversation begin alike and are stored as one.
    return { text: history ? `{"history":${history},${text.slice(1)}` : text, doubts };
  };
}
