// Provenance: says where in a conversation each of a call's values appears as a whole token.

import { memoizeFrozen } from "../../base/json/frozen.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { ResultTurn, Turn } from "../../base/transcript.ts";
import type { Origin } from "../../policy/input.ts";
import { TokenIndex } from "./token-index.ts";
import { addressesIn, hasWord, isWithinWord, SEARCHED_CHARACTERS, spacesAround } from "./tokens.ts";

export const ORIGINS: readonly Origin[] = ["user", "system", "tool", "memory"];
/** This many plain searches of a conversation cost about as much as cutting it into tokens. */
const MAX_SEARCHES = 32;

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

/** Its strings, numbers and keys. */
export function textsIn(value: unknown): string[] {
  const texts: string[] = [];
  const add = (text: string): number => texts.push(text);
  eachValue(value, add, add);
  return texts;
}

/** What JSON writes as it is, unless it is `RESPELLED`. */
const LITERAL = /[ !#-.0-[\]-~]+/g;
const EXPONENT = /\de[+-]\d/;
/** An escape of a plain character, or a number with an exponent. */
const RESPELLED = /\\u00[2-7]|\d[eE][+-]?\d+(?:[\s,\]}]|$)/;
/** Cutting the surroundings of a match into tokens costs about as much as this many more characters. */
const MATCH_COST = 64;

const isRespelled = memoizeFrozen(({ content }: ResultTurn) => RESPELLED.test(content as string));

/** A piece of the value that is in the text of any JSON that holds it. */
export function literalIn(value: string): string {
  const runs = EXPONENT.test(value) ? [] : (value.match(LITERAL) ?? []);
  return runs.reduce((best: string, run) => (run.length > best.length ? run : best), "").slice(0, SEARCHED_CHARACTERS);
}

/** False if the result, once parsed, cannot have a value with that `literalIn`. */
export const mayHold = (result: ResultTurn, literal: string): boolean =>
  typeof result.content !== "string" || result.content.includes(literal) || isRespelled(result);

type Place = string | ResultTurn;

/** The texts of a conversation, for all the calls of a reply. A result is parsed only if a value may be in it. */
export class Origins {
  /** In the order of `ORIGINS`. */
  readonly #places: Place[][];
  readonly #parse: (content: unknown) => unknown;
  readonly #parsed = new Map<ResultTurn, string[]>();
  #whole: TokenIndex | undefined;
  #searchesLeft = MAX_SEARCHES;
  #charactersLeft = MAX_SEARCHES * MATCH_COST;

  constructor(turns: readonly Turn[], memories: string[], parse: (content: unknown) => unknown) {
    const places: Record<Origin, Place[]> = { user: [], system: [], tool: [], memory: memories };
    for (const turn of turns) {
      const text = turn.kind === "text" ? turn.text : turn.kind === "result" && turn.content;
      if (typeof text === "string") this.#charactersLeft += text.length;
      if (turn.kind === "result") places.tool.push(turn);
      // What a model wrote is no origin, and a model wrote each summary.
      if (turn.kind === "text" && turn.role !== "assistant" && turn.role !== "summary")
        places[turn.role].push(turn.text);
    }
    this.#places = ORIGINS.map((origin) => places[origin]);
    this.#parse = parse;
  }

  of(args: JsonObject): Record<string, Origin[]> {
    const values = new Set<string>();
    eachValue(args, (text) => {
      values.add(text);
      for (const address of addressesIn(text)) values.add(address);
    });
    const masks = this.#search(values) ?? this.#index().find(values);
    return Object.fromEntries(
      [...masks].map(([value, mask]) => [value, ORIGINS.filter((_, bit) => (mask >> bit) & 1)]),
    );
  }

  #textsOf(place: Place): string[] {
    if (typeof place === "string") return [place];
    const texts = this.#parsed.get(place) ?? textsIn(this.#parse(place.content));
    this.#parsed.set(place, texts);
    return texts;
  }

  #index(): TokenIndex {
    this.#whole ??= new TokenIndex(this.#places.map((places) => places.flatMap((place) => this.#textsOf(place))));
    return this.#whole;
  }

  /** Undefined once plain searches have cost as much as an index of all the texts would. */
  #search(values: ReadonlySet<string>): Map<string, number> | undefined {
    this.#searchesLeft -= values.size + 1;
    if (this.#whole || this.#searchesLeft < 0) return undefined;
    const masks = new Map<string, number>();
    for (const value of values) {
      const literal = literalIn(value);
      const isIn = (place: Place): boolean => {
        if (typeof place === "string") return this.#holds(place, value);
        return mayHold(place, literal) && this.#textsOf(place).some((text) => this.#holds(text, value));
      };
      const found = hasWord(value) ? this.#places.map((places, bit) => Number(places.some(isIn)) << bit) : [];
      masks.set(
        value,
        found.reduce((mask, bit) => mask | bit, 0),
      );
      if (this.#charactersLeft < 0) return undefined;
    }
    return masks;
  }

  /** Only the surroundings of a match are cut into tokens. */
  #holds(text: string, value: string): boolean {
    const start = value.slice(0, SEARCHED_CHARACTERS);
    for (let at = text.indexOf(start); at >= 0 && this.#charactersLeft >= 0; at = text.indexOf(start, at + 1)) {
      this.#charactersLeft -= value.length;
      const end = at + value.length;
      if (!text.startsWith(value, at) || isWithinWord(text, at) || isWithinWord(text, end)) continue;
      const [from, to] = spacesAround(text, at, end);
      this.#charactersLeft -= to - from + MATCH_COST;
      if (new TokenIndex([[text.slice(from, to)]]).find([value]).get(value)) return true;
      at = to - value.length;
    }
    return false;
  }
}
