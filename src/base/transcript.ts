// A conversation as the facts see it, whichever protocol it came in.

import { memoizeFrozen } from "./json/frozen.ts";
import { isObject, type JsonObject } from "./json/value.ts";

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

/** Adds an item's turns to a list, and says whether it could read all of the item. */
type ItemReader<Item> = (item: Item, turns: Turn[]) => boolean;

/** The same reader, for any value. An item that requests share is read once, into a list of its own. */
export function readsOnce(read: ItemReader<JsonObject>): ItemReader<unknown> {
  const readAlone = memoizeFrozen((item: JsonObject) => {
    const turns: Turn[] = [];
    return { understood: read(item, turns), turns };
  });
  return (item, turns) => {
    if (!isObject(item)) return false;
    const own = readAlone(item);
    for (const turn of own.turns) turns.push(turn);
    return own.understood;
  };
}
