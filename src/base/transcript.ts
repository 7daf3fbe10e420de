// A conversation as the facts see it, whichever protocol it came in.

import { joinRuns, likeRun, memoizeFrozen, runsOf } from "./json/frozen.ts";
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

/** Calls that are sent to be judged with no conversation may have had any before them. */
export const gapIfAbsent = (conversation: unknown, field: string): string | undefined =>
  conversation == null ? `the request has no ${field}; send an empty list if nothing came before` : undefined;

/** `unread` is the position of the first item that could not be read whole, or -1. */
type ItemsReader = (items: readonly unknown[]) => { turns: Turn[]; unread: number };

/** `read` adds an item's turns to an empty list, and says whether it could read all of the item. */
export function itemsReader(read: (item: JsonObject, turns: Turn[]) => boolean): ItemsReader {
  const readRun = memoizeFrozen((run: readonly unknown[]) => {
    const each = run.map((item) => {
      const turns: Turn[] = [];
      return { understood: isObject(item) && read(item, turns), turns };
    });
    const turns = likeRun(run, joinRuns(each.map((item) => item.turns)));
    return { turns, unread: each.findIndex(({ understood }) => !understood) };
  });
  return (items) => {
    const turns: (readonly Turn[])[] = [];
    let [passed, unread] = [0, -1];
    for (const run of runsOf(items)) {
      const read = readRun(run);
      turns.push(read.turns);
      if (unread < 0 && read.unread >= 0) unread = passed + read.unread;
      passed += run.length;
    }
    return { turns: joinRuns(turns), unread };
  };
}
