// Names in the settings that stand for many: `*` is any run of characters, and nothing else is special.

export const isGlob = (name: string): boolean => name.includes("*");

export function matchesGlob(glob: string, name: string): boolean {
  const [first = "", ...middle] = glob.split("*");
  const last = middle.pop();
  if (last === undefined) return name === glob;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, from);
    if (found < 0) return false;
    from = found + part.length;
  }
  return from <= name.length - last.length && name.endsWith(last);
}

/** Whether `glob` matches only some of the names that `other` does. Only a star can match a star, so this is exact. */
const isNarrower = (glob: string, other: string): boolean => matchesGlob(other, glob) && !matchesGlob(glob, other);

/** The name's own key, or else the globs that match it and have no narrower one that does, in the order written. */
export function mostSpecificKeys(table: Record<string, unknown>, name: string): string[] {
  if (!isGlob(name) && Object.hasOwn(table, name)) return [name];
  const matching = Object.keys(table).filter((key) => isGlob(key) && matchesGlob(key, name));
  return matching.filter((key) => !matching.some((other) => isNarrower(other, key)));
}
