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

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof ExactNumber);
}

export const unmarkNumbers = (text: string): string => text.replace(MARKED, "$1");

/** `JSON.stringify` that prints an `ExactNumber` as it was read. */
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
