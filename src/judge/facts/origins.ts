// Says where in a conversation each of a call's values appears as a whole token.

import { isObject, type JsonObject, writeJson } from "../../json/value.ts";
import type { Origin } from "../../policy/input.ts";
import { type Budget, isResult, resultOf, textOf } from "./messages.ts";
import { findPhrases } from "./phrases.ts";
import { addressesIn, eachToken, hasWord } from "./tokens.ts";

const ORIGINS: readonly Origin[] = ["user", "system", "tool", "memory"];
/** Stands between two texts, so that no phrase spans them. */
const BREAK = -1;
/** An ASCII character's id is its code. */
const FIRST_WORD_ID = 128;

function eachValue(value: unknown, visit: (text: string) => void, visitKey?: (key: string) => void): void {
  if (typeof value === "string") visit(value);
  else if (Array.isArray(value)) for (const item of value) eachValue(item, visit, visitKey);
  else if (isObject(value)) {
    for (const key of Object.keys(value)) {
      visitKey?.(key);
      eachValue(value[key], visit, visitKey);
    }
  } else if (value !== null && value !== undefined) visit(writeJson(value));
}

/** The conversation as token ids, read once for all the calls of a reply. */
export class OriginIndex {
  readonly #ids = new Map<string, number>();
  /** By token id, a bit for each origin that has the token. */
  readonly #masks: number[] = new Array(FIRST_WORD_ID).fill(0);
  readonly #texts: number[][] = ORIGINS.map(() => []);

  constructor(messages: readonly JsonObject[], memories: readonly string[], limits: Budget) {
    const addResult = (text: string): void => this.#add("tool", text);
    for (const message of messages) {
      const { role, content } = message;
      if (role === "user") this.#add("user", textOf(content));
      else if (role === "system" || role === "developer") this.#add("system", textOf(content));
      else if (isResult(message)) eachValue(resultOf(message, { ...limits }), addResult, addResult);
    }
    for (const memory of memories) this.#add("memory", memory);
  }

  originsOf(args: JsonObject): Record<string, Origin[]> {
    const values = new Set<string>();
    eachValue(args, (text) => {
      values.add(text);
      for (const address of addressesIn(text)) values.add(address);
    });

    const masks = new Map<string, number>();
    const phrases = new Map<string, number[]>();
    for (const value of values) {
      const { tokens, mask } = this.#lookUp(value);
      masks.set(value, mask);
      if (mask !== 0 && tokens.length > 1) phrases.set(value, tokens);
    }
    if (phrases.size > 0) {
      const found = findPhrases([...phrases.values()], this.#texts);
      for (const [index, value] of [...phrases.keys()].entries()) masks.set(value, found[index] ?? 0);
    }
    return Object.fromEntries(
      [...masks].map(([value, mask]) => [value, ORIGINS.filter((_, bit) => (mask >> bit) & 1)]),
    );
  }

  #add(origin: Origin, text: string): void {
    const bit = ORIGINS.indexOf(origin);
    const tokens = this.#texts[bit] as number[];
    eachToken(text, (start, end) => {
      let id = this.#idOf(text, start, end);
      if (id === undefined) {
        id = this.#masks.push(0) - 1;
        this.#ids.set(text.slice(start, end), id);
      }
      (this.#masks[id] as number) |= 1 << bit;
      tokens.push(id);
    });
    tokens.push(BREAK);
  }

  /** A value's tokens, and the origins that have them all. Bare punctuation is in every text, so it has none. */
  #lookUp(value: string): { tokens: number[]; mask: number } {
    const tokens: number[] = [];
    let mask = hasWord(value) ? ~0 : 0;
    eachToken(value, (start, end) => {
      const id = mask === 0 ? undefined : this.#idOf(value, start, end);
      if (id === undefined) mask = 0;
      else {
        mask &= this.#masks[id] as number;
        tokens.push(id);
      }
    });
    return { tokens, mask };
  }

  #idOf(text: string, start: number, end: number): number | undefined {
    const code = text.charCodeAt(start);
    return end - start === 1 && code < FIRST_WORD_ID ? code : this.#ids.get(text.slice(start, end));
  }
}
