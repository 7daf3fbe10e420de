// JSON values, with numbers that a double cannot hold kept as their text.

export type JsonObject = { [key: string]: unknown };

/**
 * Stands for a number inside a string while the native parser or printer runs. Unguessable, so no input has it.
 */
export const NUMBER_MARK = `~${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
const MARKED = new RegExp(`"${NUMBER_MARK}([^"]+)"`, "g");

/** How many have been printed, which spares searching a text that has none. */
let marks = 0;

export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toJSON(): string {
    marks++;
    return NUMBER_MARK + this.text;
  }

  valueOf(): number {
    return Number(this.text);
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/**
 * As `{ ...base, ...more }`, for code that every request runs. On Node 20 a literal that starts with a spread gets a
 * new hidden class each time that a key is added to it, which slows everything that then reads it.
 */
export function extend<A extends object, B extends object = object>(base: A, more?: B): A & B {
  return { __proto__: Object.prototype, ...base, ...more } as unknown as A & B;
}

export const unmarkNumbers = (text: string): string => text.replace(MARKED, "$1");

/** `JSON.stringify` that prints an `ExactNumber` as it was read. */
export function writeJson(value: unknown): string {
  const before = marks;
  const text = JSON.stringify(value);
  return marks === before ? text : unmarkNumbers(text);
}

export function pointerTo(...path: readonly (string | number)[]): string {
  return path.map((step) => `/${String(step).replaceAll("~", "~0").replaceAll("/", "~1")}`).join("");
}

export function stepsOf(pointer: string): string[] {
  return pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}
