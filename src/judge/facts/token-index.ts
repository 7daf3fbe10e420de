// Groups of texts as token ids, to find which groups hold a value as whole tokens.

import { eachToken, hasWord } from "./tokens.ts";

class State {
  readonly token: number;
  /** Most states have one successor, and a map for each would cost more than the search. */
  first: State | undefined;
  others: Map<number, State> | undefined;
  /** The longest proper suffix of this state that is a state too. */
  fallback: State | undefined;
  seen = 0;

  constructor(token: number) {
    this.token = token;
  }

  next(token: number): State | undefined {
    return this.first?.token === token ? this.first : this.others?.get(token);
  }

  add(token: number): State {
    const state = new State(token);
    if (this.first) this.others = (this.others ?? new Map()).set(token, state);
    else this.first = state;
    return state;
  }
}

function step(from: State | undefined, token: number, root: State): State {
  for (let state = from; state; state = state.fallback) {
    const next = state.next(token);
    if (next) return next;
  }
  return root;
}

/** For each phrase, a bit mask of the texts that hold it: bit `i` stands for `texts[i]`. */
export function findPhrases(phrases: readonly number[][], texts: readonly number[][]): number[] {
  const root = new State(0);
  const ends = phrases.map((phrase) => phrase.reduce((state, token) => state.next(token) ?? state.add(token), root));

  const byDepth = [root];
  const link = (next: State, { fallback }: State): void => {
    next.fallback = step(fallback, next.token, root);
    byDepth.push(next);
  };
  for (const state of byDepth) {
    if (state.first) link(state.first, state);
    if (state.others) for (const next of state.others.values()) link(next, state);
  }

  texts.forEach((text, index) => {
    let state = root;
    for (const token of text) {
      state = step(state, token, root);
      state.seen |= 1 << index;
    }
  });
  for (const { fallback, seen } of byDepth.reverse()) if (fallback) fallback.seen |= seen;
  return ends.map(({ seen }) => seen);
}

/** Stands between two texts, so that no phrase spans them. */
const BREAK = -1;
/** An ASCII character's id is its code. */
const FIRST_WORD_ID = 128;

export class TokenIndex {
  readonly #ids = new Map<string, number>();
  /** By token id, a bit for each group that has the token. */
  readonly #masks: number[] = new Array(FIRST_WORD_ID).fill(0);
  readonly #groups: number[][];

  constructor(groups: readonly string[][]) {
    this.#groups = groups.map((texts, bit) => {
      const tokens: number[] = [];
      for (const text of texts) this.#add(text, bit, tokens);
      return tokens;
    });
  }

  /** For each value, a bit for each group that holds it. */
  find(values: Iterable<string>): Map<string, number> {
    const masks = new Map<string, number>();
    const phrases = new Map<string, number[]>();
    for (const value of values) {
      const { tokens, mask } = this.#lookUp(value);
      masks.set(value, mask);
      if (mask !== 0 && tokens.length > 1) phrases.set(value, tokens);
    }
    if (phrases.size > 0) {
      const found = findPhrases([...phrases.values()], this.#groups);
      for (const [index, value] of [...phrases.keys()].entries()) masks.set(value, found[index] ?? 0);
    }
    return masks;
  }

  #add(text: string, bit: number, tokens: number[]): void {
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

  /** A value's tokens, and the groups that have them all. Bare punctuation is in every text, so it has none. */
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
