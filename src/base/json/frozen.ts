// Requests share the stretches of a conversation that they have in common. Such a run of items is frozen, so what is
// derived from it is derived once, and a turn costs a step for each run rather than for each item.

export function deepFreeze<T>(value: T): T {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const inner of Object.values(value)) deepFreeze(inner);
  return Object.freeze(value);
}

/** By their first items. */
const sharedRuns = new WeakMap<object, readonly unknown[]>();

/** Lets `runsOf` find these items, wherever a list has them in a row. The first must be the first of no other run. */
export function shareRun<T>(items: readonly T[]): readonly T[] {
  const [first] = deepFreeze(items);
  if (typeof first === "object" && first !== null) sharedRuns.set(first, items);
  return items;
}

/** The list in pieces: its shared runs, and the stretches between them. */
export function runsOf<T>(list: readonly T[]): (readonly T[])[] {
  const runs: (readonly T[])[] = [];
  let done = 0;
  for (let at = 0; at < list.length; at++) {
    const run = sharedRuns.get(list[at] as object) as readonly T[] | undefined;
    if (!run?.every((item, offset) => item === list[at + offset])) continue;
    if (done < at) runs.push(list.slice(done, at));
    runs.push(run);
    done = at + run.length;
    at = done - 1;
  }
  return done < list.length ? [...runs, list.slice(done)] : runs;
}

export function joinRuns<T>(runs: readonly (readonly T[])[]): T[] {
  const list: T[] = [];
  // Several times quicker than `flat`.
  for (const run of runs) for (let at = 0; at < run.length; at++) list.push(run[at] as T);
  return list;
}

/** `derive`, with its result kept for as long as a frozen argument lives. It must depend on nothing else. */
export function memoizeFrozen<From extends object, To>(derive: (from: From) => To): (from: From) => To {
  const derived = new WeakMap<From, To>();
  return (from) => {
    if (!Object.isFrozen(from)) return derive(from);
    let result = derived.get(from);
    if (result === undefined) {
      result = derive(from);
      derived.set(from, result);
    }
    return result;
  };
}

/** Gives the items that were derived from a run, as a shared run if that is one. */
export const likeRun = <T>(source: readonly unknown[], items: readonly T[]): readonly T[] =>
  Object.isFrozen(source) ? shareRun(items) : items;
