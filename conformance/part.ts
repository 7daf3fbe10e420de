// What each part of the run gives, and the reading of its data.

import { join } from "node:path";
import { messageOf } from "../src/base/errors.ts";
import type { JsonObject } from "../src/base/json/value.ts";
import { readText } from "../src/base/settings/file.ts";
import type { Message } from "./replay.ts";

export interface PartResult {
  lines: string[];
  ok: boolean;
}

export const combined = (results: PartResult[]): PartResult => ({
  lines: results.flatMap(({ lines }) => lines),
  ok: results.every(({ ok }) => ok),
});

/** A JSON list, or one JSON value a line. Throws when there is none, since every check would then hold. */
export function readRows<T>(path: string, parse: (text: string) => unknown = JSON.parse): T[] {
  const text = readText(path).trim();
  let rows: unknown[];
  try {
    const lines = text.startsWith("[") ? [text] : text.split("\n").filter((line) => line.trim() !== "");
    rows = lines.flatMap((line) => parse(line));
  } catch (error) {
    throw new Error(`Cannot read ${path}: ${messageOf(error)}`);
  }
  if (rows.length === 0) throw new Error(`${path} is empty.`);
  return rows as T[];
}

export interface AirlineRun {
  reward: number;
  traj: Message[];
}

/** tau-bench's recorded airline runs, and their tools. */
export function readAirline(dataFolder: string): { runs: AirlineRun[]; tools: JsonObject[] } {
  return {
    runs: readRows(join(dataFolder, "tau-bench", "gpt-4o-airline.json")),
    tools: readRows(join(dataFolder, "tau-bench", "airline-tools.json")),
  };
}
