// A value that many requests share is frozen. It cannot change, so what is derived from it need be derived only once.

export function deepFreeze<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  for (const inner of Object.values(value)) deepFreeze(inner);
  return Object.freeze(value);
}

/** `derive`, with its result kept for as long as a frozen argument lives. It must depend on nothing else. */
export function memoizeFrozen<From extends object, To>(derive: (from: From) => To): (from: From) => To {
  const derived = new WeakMap<From, To>();
  return (from) => {
    if (!Object.isFrozen(from)) return derive(from);
    let result = derived.get(from);
    if (result === undefined) {
      result = deepFreeze(derive(from));
      derived.set(from, result);
    }
    return result;
  };
}
