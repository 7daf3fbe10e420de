// Provenance: says where in a conversation each of a call's values appears as a whole token.

import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { ResultTurn, Turn } from "../../base/transcript.ts";
import type { Origin } from "../../policy/input.ts";
import { TokenIndex } from "./token-index.ts";
import { addressesIn, hasWord } from "./tokens.ts";

export const ORIGINS: readonly Origin[] = ["user", "system", "tool", "memory"];
/** This many plain searches of a conversation cost about as much as cutting it into tokens. */
const MAX_SEARCHES = 32;
/** Only the start of a value is searched for, since a search for a long one can take quadratic time. */
const SEARCHED_CHARACTERS = 24;

export function eachValue(
  value: unknown,
  visit: (text: string, value: unknown) => void,
  visitKey?: (key: string) => void,
): void {
  if (typeof value === "string") visit(value, value);
  else if (Array.isArray(value)) for (const item of value) eachValue(item, visit, visitKey);
  else if (isObject(value)) {
    for (const key of Object.keys(value)) {
      visitKey?.(key);
      eachValue(value[key], visit, visitKey);
    }
  } else if (value !== null && value !== undefined)
    visit(typeof value === "object" ? writeJson(value) : String(value), value);
}

const sizeOf = (groups: string[][]): number => groups.flat().reduce((sum, text) => sum + text.length, 0);

/** The texts of a conversation, read once for all the calls of a reply. */
export class Origins {
  /** In the order of `ORIGINS`. */
  readonly #texts: string[][];
  #whole: TokenIndex | undefined;
  #searchesLeft = MAX_SEARCHES;
  #charactersLeft: number;

  constructor(turns: readonly Turn[], memories: string[], resultOf: (turn: ResultTurn) => unknown) {
    const texts: Record<Origin, string[]> = { user: [], system: [], tool: [], memory: memories };
    const addResult = (text: string): number => texts.tool.push(text);
    for (const turn of turns) {
      if (turn.kind === "result") eachValue(resultOf(turn), addResult, addResult);
      // What a model wrote is no origin, and a model wrote each summary.
      if (turn.kind === "text" && turn.role !== "assistant" && turn.role !== "summary")
        texts[turn.role].push(turn.text);
    }
    this.#texts = ORIGINS.map((origin) => texts[origin]);
    this.#charactersLeft = sizeOf(this.#texts);
  }

  of(args: JsonObject): Record<string, Origin[]> {
    const values = new Set<string>();
    eachValue(args, (text) => {
      values.add(text);
      for (const address of addressesIn(text)) values.add(address);
    });
    const masks = this.#indexFor([...values]).find(values);
    return Object.fromEntries(
      [...masks].map(([value, mask]) => [value, ORIGINS.filter((_, bit) => (mask >> bit) & 1)]),
    );
  }

  /** Of the texts that may hold the values, until such indexes have cost as much as one of all the texts would. */
  #indexFor(values: string[]): TokenIndex {
    this.#searchesLeft -= values.length + 1;
    if (!this.#whole && this.#searchesLeft >= 0) {
      const starts = values.filter(hasWord).map((value) => value.slice(0, SEARCHED_CHARACTERS));
      const likely = this.#texts.map((texts) => texts.filter((text) => starts.some((start) => text.includes(start))));
      this.#charactersLeft -= sizeOf(likely);
      if (this.#charactersLeft >= 0) return new TokenIndex(likely);
    }
    this.#whole ??= new TokenIndex(this.#texts);
    return this.#whole;
  }
}
