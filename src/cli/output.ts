// What commands print: JSON for programs, and tables for people, with hidden characters spelled out.

import { writeJson } from "../base/json/value.ts";
import { HIDDEN, visible } from "../base/text.ts";

const escaped = (character: string): string =>
  character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** On one line. Hidden characters are escaped, which keeps the value and keeps them from a terminal. */
export function printJson(value: unknown): void {
  console.log(writeJson(value).replace(HIDDEN, escaped));
}

export type Cell = string | number | null | undefined;

const PREVIEW = 48;
export const preview = (text: string): string => (text.length > PREVIEW ? `${text.slice(0, PREVIEW - 1)}…` : text);

const GAP = "  ";
const textOf = (cell: Cell): string => visible(String(cell ?? "")) || "-";

function aligned(rows: string[][]): string {
  const widths: number[] = [];
  for (const row of rows) for (const [at, text] of row.entries()) widths[at] = Math.max(widths[at] ?? 0, text.length);
  const padded = (text: string, at: number, row: string[]): string =>
    at === row.length - 1 ? text : text.padEnd(widths[at] ?? 0);
  return rows.map((row) => row.map(padded).join(GAP)).join("\n");
}

/** A row for each item. `columns` maps each heading to what fills it. */
export function table<T>(items: readonly T[], columns: Record<string, (item: T) => Cell>): string {
  const rows = items.map((item) => Object.values(columns).map((cell) => textOf(cell(item))));
  return aligned([Object.keys(columns).map((heading) => heading.toUpperCase()), ...rows]);
}

/** A label and a value on each line. A list takes a line for each item, and an undefined value is left out. */
export function fields(values: Record<string, Cell | Cell[]>): string {
  const rows = Object.entries(values).flatMap(([label, value]) =>
    [value === undefined ? [] : value].flat().map((cell, at) => [at === 0 ? label : "", textOf(cell)]),
  );
  return aligned(rows);
}
