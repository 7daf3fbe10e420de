// Finds many token sequences in one pass over a text (Aho-Corasick).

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
