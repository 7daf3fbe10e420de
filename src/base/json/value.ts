// JSON values, with numbers that a double cannot hold kept as their text.

export type JsonObject = { [key: string]: unknown };

/**
 * Stands for a number inside a string while the native parser or printer runs. Unguessable, so no input has it.
 */
export const NUMBER_MARK = `~${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;
const MARKED = new RegExp(`"${NUMBER_MARK}([^"]+)"`, "g");

export class ExactNumber {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toJSON(): string {
    return NUMBER_MARK + this.text;
  }

  valueOf(): number {
    return Number(this.text);
  }
}

/** Stands for a quote while the printer runs. JSON text cannot hold it unescaped. */
const QUOTE_MARK = "\u0001";

/** Valid JSON text that `writeJson` prints as it is, with its spacing and any repeated keys. */
export class RawJson {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }

  toJSON(): string {
    // UTF-8 cannot carry a lone surrogate.
    const escaped = this.text.replace(/\p{Surrogate}/gu, (lone) => JSON.stringify(lone).slice(1, -1));
    return NUMBER_MARK + escaped.replaceAll('"', QUOTE_MARK);
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

/** The value if it is an object, and otherwise an empty one. */
export const objectAt = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** Undefined unless it is the text of one JSON object. It rounds long numbers, so no call is judged by it. */
export function parseObject(text: unknown): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text as string);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Undefined for an inherited key, such as `constructor`. */
export const own = <T>(object: Record<string, T>, key: string): T | undefined =>
  Object.hasOwn(object, key) ? object[key] : undefined;

export const unmarkNumbers = (text: string): string =>
  text.replace(MARKED, (_whole, marked: string) =>
    marked.includes("\\") ? JSON.parse(`"${marked}"`).replaceAll(QUOTE_MARK, '"') : marked,
  );

/** `JSON.stringify` that prints an `ExactNumber` or a `RawJson` as it was read. */
export function writeJson(value: unknown): string {
  const text = JSON.stringify(value);
  return text?.includes(NUMBER_MARK) ? unmarkNumbers(text) : text;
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
