// Lenient readings of the fields that providers leave out, null or blank.

export function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

export function isText(value: unknown): value is string {
  return typeof value === "string" && value.trim() !== "";
}

export function isBlank(value: unknown): boolean {
  return value == null || (typeof value === "string" && value.trim() === "");
}

/** Null, or an empty string or list. Spaces are something, since they are part of a text. */
export function isEmpty(value: unknown): boolean {
  return value == null || value === "" || (Array.isArray(value) && value.length === 0);
}

export function indexOr(index: unknown, position: number): number {
  return Number.isSafeInteger(index) ? (index as number) : position;
}
