// Pairs a conversation's earlier calls with their results, and says when that is not all that happened.

import { joinRuns, memoizeFrozen, runsOf } from "../../base/json/frozen.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { isLargerThan } from "../../base/text.ts";
import type { Transcript, Turn } from "../../base/transcript.ts";
import { EmbeddedJson, type JsonLimits } from "./embedded-json.ts";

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

const printEntries = (entries: Entry[]): string => entries.map(printEntry).join(",");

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

const isBlank = (written: unknown): boolean => typeof written === "string" && written.trim() === "";

function pair(turns: readonly Turn[], wanted: HistoryFields, json: EmbeddedJson): { entries: Entry[]; stray: boolean } {
  const entries: Entry[] = [];
  let stray = false;
  // Some providers give every call that is made together the same id. Their results then come in the calls' order.
  const latest = new Map<string, { together: number; entries: Entry[]; answered: number }>();
  let together = 0;
  for (const turn of turns) {
    if (turn.kind !== "calls") together++;
    if (turn.kind === "result") {
      const calls = latest.get(turn.key);
      const entry = calls && (calls.entries[calls.answered++] ?? calls.entries.at(-1));
      if (!entry) stray = true;
      else if (wanted.result) entry.result = writeJson(json.parse(turn.content) ?? null);
    } else if (turn.kind === "calls") {
      for (const { key, name, arguments: written } of turn.calls) {
        const entry: Entry = {
          name: JSON.stringify(name),
          arguments: wanted.arguments ? writeJson(isBlank(written) ? {} : json.parse(written)) : undefined,
          result: wanted.result ? "null" : undefined,
        };
        entries.push(entry);
        const calls = latest.get(key);
        if (calls?.together === together) calls.entries.push(entry);
        else latest.set(key, { together, entries: [entry], answered: 0 });
      }
    }
  }
  return { entries, stray };
}

type Run = readonly Turn[];

/** What a stretch of runs adds to the history. It has no text if it cannot be read apart from the rest. */
interface Section extends Pick<EmbeddedJson, "values" | "valuesNeeded"> {
  runs: Run[];
  limits: JsonLimits;
  text: string | undefined;
}

/** For each choice of fields, the one kept section that has this run. So sections take no more room than their runs. */
const sectionsWith = memoizeFrozen((_run: Run): (Section | undefined)[] => []);

/** Whether a result comes before any call, and so answers one of an earlier run. */
const opensWithResult = memoizeFrozen((run: Run) => run.find(({ kind }) => kind !== "text")?.kind !== "calls");

function sectionOf(runs: Run[], wanted: HistoryFields, limits: JsonLimits): Section {
  const isShared = runs.every(Object.isFrozen);
  const slot = Number(wanted.arguments) + 2 * Number(wanted.result);
  const known = isShared ? sectionsWith(runs[0] as Run)[slot] : undefined;
  if (known?.limits === limits && known.runs.length === runs.length && known.runs.every((run, at) => run === runs[at]))
    return known;
  const json = new EmbeddedJson(limits);
  const { entries, stray } = pair(joinRuns(runs), wanted, json);
  const text = stray || json.excess ? undefined : printEntries(entries);
  const section = { runs, limits, text, values: json.values, valuesNeeded: json.valuesNeeded };
  for (const run of isShared ? runs : []) {
    for (const other of sectionsWith(run)[slot]?.runs ?? []) sectionsWith(other)[slot] = undefined;
    sectionsWith(run)[slot] = section;
  }
  return section;
}

/** The history from the sections that earlier turns printed. Undefined if it is near a limit, or in any way unusual. */
function fromSections(turns: readonly Turn[], wanted: HistoryFields, limits: JsonLimits): string | undefined {
  const stretches: Run[][] = [];
  for (const run of runsOf(turns)) {
    const last = stretches.at(-1);
    if (last && (opensWithResult(run) || last.at(-1)?.at(-1)?.kind === "calls")) last.push(run);
    else stretches.push([run]);
  }
  if (stretches.length < 2) return undefined;
  let [whole, valuesLeft] = ["", limits.json_values];
  for (const runs of stretches) {
    const { text, values, valuesNeeded } = sectionOf(runs, wanted, limits);
    if (text === undefined || valuesNeeded > valuesLeft) return undefined;
    whole += whole && text ? `,${text}` : text;
    valuesLeft -= values;
  }
  return `[${whole}]`;
}

export function historyOf(
  transcript: Transcript,
  wanted: HistoryFields,
  limits: JsonLimits & Pick<Limits, "history_bytes">,
): History {
  const limit = limits.history_bytes;
  let gap = transcript.complete ? undefined : transcript.gap;
  const joined = fromSections(transcript.turns, wanted, limits);
  if (joined !== undefined && !isLargerThan(joined, limit)) return { text: joined, gap };

  const json = new EmbeddedJson(limits);
  const { entries, stray } = pair(transcript.turns, wanted, json);
  if (stray) gap ??= "a tool's result answers no call in the conversation";
  if (json.excess) gap ??= `the earlier calls and their results have ${json.excess}`;
  const text = `[${printEntries(entries)}]`;
  if (!isLargerThan(text, limit)) return { text, gap };
  gap ??= `the earlier calls and their results take ${Buffer.byteLength(text)} bytes, over the limit of ${limit} (limits.history_bytes)`;
  return { text: `[${printEntries(cutTo(limit, entries))}]`, gap };
}
