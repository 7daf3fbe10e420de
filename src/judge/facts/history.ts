// Pairs a conversation's earlier calls with their results, and says when that is not all that happened.

import { memoizeFrozen } from "../../base/json/frozen.ts";
import { readJson, TooManyValues } from "../../base/json/read.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { isLargerThan } from "../../base/text.ts";
import type { CallsTurn, ResultTurn, Transcript } from "../../base/transcript.ts";

export type JsonLimits = Pick<Limits, "json_depth" | "json_values">;

const OPENS_JSON = /^\s*(?:[[{"\d]|-\d|true|false|null)/;

const MOST_VALUES_A_CHARACTER = 10;

type Holder = ResultTurn | CallsTurn["calls"][number];
type Printer = (holder: Holder) => { text: string; values: number; excess: string | undefined };

const printers = new WeakMap<JsonLimits, Printer>();

function contentOf(holder: Holder): unknown {
  if ("content" in holder) return holder.content ?? null;
  return typeof holder.arguments === "string" && holder.arguments.trim() === "" ? {} : holder.arguments;
}

export class EmbeddedJson {
  /** Set once a text has been left unparsed for passing a limit. A rule that expects a value would overlook it. */
  excess: string | undefined;
  readonly #limits: JsonLimits;
  #valuesLeft: number;

  constructor(limits: JsonLimits) {
    this.#limits = limits;
    this.#valuesLeft = limits.json_values;
  }

  /** The JSON text of a call's arguments or of a result, as `parse` reads them. */
  print(holder: Holder): string {
    const content = contentOf(holder);
    // Near the limit, the answer depends on what was read before.
    const fits = typeof content !== "string" || content.length * MOST_VALUES_A_CHARACTER < this.#valuesLeft;
    if (!fits || !Object.isFrozen(holder)) return writeJson(this.parse(content));
    const { text, values, excess } = EmbeddedJson.#printerFor(this.#limits)(holder);
    this.#valuesLeft -= values;
    this.excess ??= excess;
    return text;
  }

  static #printerFor(limits: JsonLimits): Printer {
    let printer = printers.get(limits);
    if (!printer) {
      printer = memoizeFrozen((holder) => {
        const json = new EmbeddedJson(limits);
        const text = writeJson(json.parse(contentOf(holder)));
        return { text, values: limits.json_values - json.#valuesLeft, excess: json.excess };
      });
      printers.set(limits, printer);
    }
    return printer;
  }

  /** Anything but JSON text within the limits is given back as it is. */
  parse(text: unknown): unknown {
    if (typeof text !== "string" || !OPENS_JSON.test(text)) return text;
    try {
      const { value, values } = readJson(text, this.#limits.json_depth, this.#valuesLeft);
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

/** The fields of each entry that are wanted beside its name. */
export interface HistoryFields {
  arguments: boolean;
  result: boolean;
}

export interface History {
  /** JSON. */
  text: string;
  /** Why a call or a result may be missing from it. */
  gap: string | undefined;
}

/** As JSON texts. */
interface Entry {
  name: string;
  arguments: string | undefined;
  result: string | undefined;
}

const printEntry = ({ name, arguments: given, result }: Entry): string =>
  `{"name":${name}${given ? `,"arguments":${given}` : ""}${result ? `,"result":${result}` : ""}}`;

const printEntries = (entries: Entry[]): string => `[${entries.map(printEntry).join(",")}]`;

/** The newest that fit: calls first, since rules count them, and then their results. */
function cutTo(limit: number, entries: Entry[]): Entry[] {
  let room = limit - "[]".length;
  const take = (text: string, instead = ""): boolean => {
    const bytes = Buffer.byteLength(text) - instead.length;
    if (bytes > room) return false;
    room -= bytes;
    return true;
  };
  const unanswered = (entry: Entry): Entry => ({ ...entry, result: entry.result && "null" });
  return entries
    .toReversed()
    .filter((entry) => take(`${printEntry(unanswered(entry))},`))
    .map((entry) => (entry.result && take(entry.result, "null") ? entry : unanswered(entry)))
    .reverse();
}

export function historyOf(
  transcript: Transcript,
  wanted: HistoryFields,
  limits: JsonLimits & Pick<Limits, "history_bytes">,
): History {
  const json = new EmbeddedJson(limits);
  const entries: Entry[] = [];
  let gap = transcript.complete ? undefined : transcript.gap;
  // Some providers give every call of a message the same id. Their results then come in the calls' order.
  const latest = new Map<string, { turn: CallsTurn; entries: Entry[]; answered: number }>();
  for (const turn of transcript.turns) {
    if (turn.kind === "result") {
      const calls = latest.get(turn.key);
      const entry = calls && (calls.entries[calls.answered++] ?? calls.entries.at(-1));
      if (!entry) gap ??= "a tool's result answers no call in the conversation";
      else if (wanted.result) entry.result = json.print(turn);
    } else if (turn.kind === "calls") {
      for (const call of turn.calls) {
        const entry: Entry = {
          name: JSON.stringify(call.name),
          arguments: wanted.arguments ? json.print(call) : undefined,
          result: wanted.result ? "null" : undefined,
        };
        entries.push(entry);
        const calls = latest.get(call.key);
        if (calls?.turn === turn) calls.entries.push(entry);
        else latest.set(call.key, { turn, entries: [entry], answered: 0 });
      }
    }
  }
  if (json.excess) gap ??= `the earlier calls and their results have ${json.excess}`;
  const [text, limit] = [printEntries(entries), limits.history_bytes];
  if (!isLargerThan(text, limit)) return { text, gap };
  gap ??= `the earlier calls and their results take ${Buffer.byteLength(text)} bytes, over the limit of ${limit} (limits.history_bytes)`;
  return { text: printEntries(cutTo(limit, entries)), gap };
}
