// Finds many token sequences in one pass over a text (Aho-Corasick).

interface State {
  next: Map<number, State> | undefined;
  /** The longest proper suffix of this state that is a state too. */
  fallback: State | undefined;
  seen: number;
}

const newState = (): State => ({ next: undefined, fallback: undefined, seen: 0 });

function step(from: State | undefined, token: number, root: State): State {
  for (let state = from; state; state = state.fallback) {
    const next = state.next?.get(token);
    if (next) return next;
  }
  return root;
}

/** For each phrase, a bit mask of the texts that hold it: bit `i` stands for `texts[i]`. */
export function findPhrases(phrases: readonly number[][], texts: readonly number[][]): number[] {
  const root = newState();
  const ends = phrases.map((phrase) =>
    phrase.reduce((state, token) => {
      state.next ??= new Map();
      const next = state.next.get(token) ?? newState();
      state.next.set(token, next);
      return next;
    }, root),
  );

  const byDepth = [root];
  for (const state of byDepth) {
    for (const [token, next] of state.next ?? []) {
      next.fallback = step(state.fallback, token, root);
      byDepth.push(next);
    }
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
