// A conversation as the facts see it, whichever protocol it came in.

/**
 * A protocol's reader gives the first three. A `summary` stands for turns that are gone, and `tool` is tool output
 * that a client put into a message.
 */
export type TurnRole = "system" | "user" | "assistant" | "summary" | "tool";

export interface TextTurn {
  kind: "text";
  role: TurnRole;
  text: string;
}

export interface CallsTurn {
  kind: "calls";
  /** `key` is what a call's result names it by. `arguments` are their text, or a value that is already parsed. */
  calls: { key: string; name: string; arguments: unknown }[];
}

export interface ResultTurn {
  kind: "result";
  key: string;
  /** Its text, or a value that is already parsed. */
  content: unknown;
  /** Set if the protocol marks it as an error. */
  failed?: true;
}

/** Opens the gateway's notice of a withheld call. Its reasons quote what the model wrote, wherever it is pasted. */
export const NOTICE_OPENING = "The gateway withheld";

export type Turn = TextTurn | CallsTurn | ResultTurn;

/** It is not complete when a call or a result may be missing from the turns, and `gap` then says why. */
export type Transcript = { turns: Turn[] } & ({ complete: true } | { complete: false; gap: string });

export const transcriptOf = (turns: Turn[], gap: string | undefined): Transcript =>
  gap === undefined ? { turns, complete: true } : { turns, complete: false, gap };
