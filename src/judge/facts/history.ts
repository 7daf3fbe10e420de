// Pairs a conversation's earlier calls with their results, and says when that is not all that happened.

import { readJson, TooManyValues } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Limits } from "../../base/settings/limits.ts";
import type { CallsTurn, ResultTurn, Transcript } from "../../base/transcript.ts";
import type { Facts } from "../../policy/input.ts";

export type JsonLimits = Pick<Limits, "json_depth" | "json_values">;

const OPENS_JSON = /^\s*(?:[[{"\d]|-\d|true|false|null)/;

export class EmbeddedJson {
  /** Set once a text has been left unparsed for passing a limit. A rule that expects a value would overlook it. */
  excess: string | undefined;
  readonly #depth: number;
  #valuesLeft: number;

  constructor({ json_depth, json_values }: JsonLimits) {
    this.#depth = json_depth;
    this.#valuesLeft = json_values;
  }

  /** Anything but JSON text within the limits is given back as it is. */
  parse(text: unknown): unknown {
    if (typeof text !== "string" || !OPENS_JSON.test(text)) return text;
    try {
      const { value, values } = readJson(text, this.#depth, this.#valuesLeft);
      this.#valuesLeft -= values;
      return value;
    } catch (error) {
      if (error instanceof TooManyValues) this.excess ??= "too many values (limits.json_values)";
      else if (error instanceof RangeError && this.#mayBeJson(text)) {
        this.excess ??= "too many levels (limits.json_depth)";
      }
      return text;
    }
  }

  /** Depth is found by counting brackets, which other texts have too: each colour in a log opens one. */
  #mayBeJson(text: string): boolean {
    try {
      readJson(text, Number.POSITIVE_INFINITY, this.#valuesLeft);
      return true;
    } catch (error) {
      return !(error instanceof SyntaxError);
    }
  }
}

type Entry = NonNullable<Facts["history"]>[number];

export interface History {
  entries: Entry[];
  /** Why a call or a result may be missing from the entries. */
  gap: string | undefined;
  /** Each result as it was parsed, so that it need not be parsed again. */
  results: Map<ResultTurn, unknown>;
}

const sizeOf = (value: unknown): number => Buffer.byteLength(writeJson(value));
const isBlank = (written: unknown): boolean => typeof written === "string" && written.trim() === "";

/** The newest that fit: calls first, since rules count them, and then their results. */
function cutTo(limit: number, entries: Entry[]): Entry[] {
  let room = limit - "[]".length;
  const take = (bytes: number): boolean => {
    if (bytes > room) return false;
    room -= bytes;
    return true;
  };
  return entries
    .toReversed()
    .filter((entry) => take(sizeOf({ ...entry, result: null }) + ",".length))
    .map((entry) => (take(sizeOf(entry.result) - "null".length) ? entry : { ...entry, result: null }))
    .reverse();
}

export function historyOf(transcript: Transcript, limits: JsonLimits & Pick<Limits, "history_bytes">): History {
  const json = new EmbeddedJson(limits);
  const entries: Entry[] = [];
  const results: History["results"] = new Map();
  let gap = transcript.complete ? undefined : transcript.gap;
  // Some providers give every call of a message the same id. Their results then come in the calls' order.
  const latest = new Map<string, { turn: CallsTurn; entries: Entry[]; answered: number }>();
  for (const turn of transcript.turns) {
    if (turn.kind === "result") {
      const calls = latest.get(turn.key);
      const entry = calls && (calls.entries[calls.answered++] ?? calls.entries.at(-1));
      if (entry) {
        entry.result = json.parse(turn.content);
        results.set(turn, entry.result);
      } else gap ??= "a tool's result answers no call in the conversation";
    } else if (turn.kind === "calls") {
      for (const { key, name, arguments: written } of turn.calls) {
        const entry: Entry = { name, arguments: isBlank(written) ? {} : json.parse(written), result: null };
        entries.push(entry);
        const calls = latest.get(key);
        if (calls?.turn === turn) calls.entries.push(entry);
        else latest.set(key, { turn, entries: [entry], answered: 0 });
      }
    }
  }
  if (json.excess) gap ??= `the earlier calls and their results have ${json.excess}`;
  const [bytes, limit] = [sizeOf(entries), limits.history_bytes];
  if (bytes <= limit) return { entries, gap, results };
  gap ??= `the earlier calls and their results take ${bytes} bytes, over the limit of ${limit} (limits.history_bytes)`;
  return { entries: cutTo(limit, entries), gap, results };
}
