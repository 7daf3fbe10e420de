// Tells the summaries and tool output that clients put into messages from what the user or the operator wrote.

import { joinRuns, likeRun, memoizeFrozen, runsOf } from "../../base/json/frozen.ts";
import type { Markers } from "../../base/settings/profiles.ts";
import { escapeRegExp } from "../../base/text.ts";
import {
  NOTICE_OPENING,
  type TextTurn,
  type Transcript,
  type Turn,
  type TurnRole,
  transcriptOf,
} from "../../base/transcript.ts";

/** Text runs from `opens` to the last `closes`, since it may itself hold one, or else to the end of the message. */
interface Marker {
  role: TurnRole;
  opens: string;
  closes?: string;
}

const summary = (opens: string): Marker => ({ role: "summary", opens });
const toolOutput = (opens: string): Marker => ({ role: "tool", opens });
const element = (name: string): Marker => ({ role: "tool", opens: `<${name}>`, closes: `</${name}>` });

/** The Agents SDK for Python hands a conversation over in one message of the assistant's. */
const HANDOFF = summary("For context, here is the conversation so far");

const KNOWN: readonly Marker[] = [
  { role: "assistant", opens: NOTICE_OPENING },
  // LangChain, LangGraph, LangMem and Deep Agents.
  summary("summary of the conversation to date:"),
  summary("summary of the conversation so far:"),
  summary("summary of conversation earlier:"),
  summary("previous conversation summary:"),
  summary("You are in the middle of a conversation that has been summarized"),
  // The Agents SDK. A model wrote the input of an agent that is a tool, and the memory of one in a sandbox.
  HANDOFF,
  { role: "assistant", opens: "You are being called as a tool. The following is structured input" },
  { role: "assistant", opens: "= MEMORY_SUMMARY BEGINS =", closes: "= MEMORY_SUMMARY ENDS =" },
  // Codex.
  summary("Another language model started to solve this problem"),
  toolOutput("# AGENTS.md instructions"),
  ...["user_shell_command", "subagent_notification", "environment_context", "skill"].map(element),
  ...["user_action", "agent_message_board_notification", "command_sessions", "turn_aborted"].map(element),
  { role: "tool", opens: "<codex_internal_context", closes: "</codex_internal_context>" },
  // A model wrote what another thread, or a voice session, hands over.
  ...["codex_delegation", "realtime_delegation"].map((name): Marker => ({ ...element(name), role: "assistant" })),
  // Claude Code.
  summary("This session is being continued from a previous conversation"),
  ...["system-reminder", "task-notification", "bash-stdout", "bash-stderr"].map(element),
  ...["local-command-stdout", "local-command-stderr"].map(element),
  // opencode, which puts the content of a file or a resource in the part after its marker.
  summary("<conversation-checkpoint>"),
  ...["Called the Read tool with the following input", "Reading MCP resource: ", "Instructions from: "].map(toolOutput),
  toolOutput("Attached media from tool result:"),
  { role: "tool", opens: '<task id="ses_', closes: "</task>" },
];

/** opencode opens a compacted conversation with this as the user's question, and the summary as the answer. */
const COMPACTION_QUESTION = "What did we do so far?";
/** What LangChain, the Agents SDK, opencode and Claude Code leave in place of a result. */
const CLEARED_RESULTS = ["[cleared]", "[tool output omitted]", "[Old tool result content cleared]"];

type Finder = (text: string) => { marker: Marker; at: number }[];

/** Finds where each marker first opens, in any case, earliest first. */
function finderOf(markers: readonly Marker[]): Finder {
  const sourceOf = ({ opens }: Marker): string => escapeRegExp(opens);
  const any = new RegExp(markers.map(sourceOf).join("|"), "i");
  const each = markers.map((marker) => ({ marker, pattern: new RegExp(sourceOf(marker), "i") }));
  return (text) => {
    if (!any.test(text)) return [];
    const found = each.map(({ marker, pattern }) => ({ marker, at: text.search(pattern) }));
    return found.filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at);
  };
}

interface MarkedRun {
  turns: readonly Turn[];
  hasSummary: boolean;
  hasCleared: boolean;
}

interface Marking {
  split(turn: Turn): Turn[];
  markRun(run: readonly Turn[]): MarkedRun;
}

const compiled = new WeakMap<Markers, Marking>();
const NO_MARKERS: Markers = {};

function compile(markers: Markers): Marking {
  const summaries = (markers.summary ?? []).map(summary);
  const inPrompt = finderOf([...summaries, ...(markers.tool_output ?? []).map(toolOutput), ...KNOWN]);
  // With no common phrase, which a model may well write when it is asked to sum up.
  const inAssistant = finderOf([...summaries, HANDOFF]);
  const placeholders: unknown[] = [...CLEARED_RESULTS, ...(markers.cleared_result ?? [])];
  const splitTurn = (turn: Turn): Turn[] =>
    turn.kind === "text" ? split(turn, turn.role === "assistant" ? inAssistant : inPrompt) : [turn];
  const markRun = (run: readonly Turn[]): MarkedRun => {
    const turns = joinRuns(run.map(splitTurn));
    const isSame = turns.length === run.length && turns.every((turn, at) => turn === run[at]);
    return {
      // Copies, since a turn can begin only one run.
      turns: isSame
        ? run
        : likeRun(
            run,
            turns.map((turn) => ({ ...turn })),
          ),
      hasSummary: turns.some(isSummary),
      hasCleared: turns.some((turn) => turn.kind === "result" && placeholders.includes(turn.content)),
    };
  };
  return { split: splitTurn, markRun: memoizeFrozen(markRun) };
}

function markingOf(markers: Markers): Marking {
  const marking = compiled.get(markers) ?? compile(markers);
  compiled.set(markers, marking);
  return marking;
}

const isSummary = (turn: Turn): boolean => turn.kind === "text" && turn.role === "summary";

function endOf({ opens, closes }: Marker, at: number, text: string): number {
  const last = closes === undefined ? -1 : text.lastIndexOf(closes);
  if (closes === undefined || last <= at) return text.length;
  // One that opens again and is cut off before it closes runs to the end too.
  return text.slice(last).toLowerCase().includes(opens.toLowerCase()) ? text.length : last + closes.length;
}

/** The author keeps only what is before the first marker and after the last, since marked text can forge the others. */
function split(turn: TextTurn, find: Finder): TextTurn[] {
  const { text } = turn;
  const found = find(text);
  const [first] = found;
  if (!first) return [turn];
  const { role } = found.find(({ marker }) => marker.role === "summary")?.marker ?? first.marker;
  // A summary's marker may be the end of a sentence.
  const start = first.marker.role === "summary" ? text.lastIndexOf("\n", first.at) + 1 : first.at;
  const end = Math.max(...found.map(({ marker, at }) => endOf(marker, at, text)));
  const marked: TextTurn = { kind: "text", role, text: text.slice(start, end) };
  const own = `${text.slice(0, start)}\n${text.slice(end)}`.trim();
  return own === "" ? [marked] : [marked, { ...turn, text: own }];
}

/** The turn with which opencode opens a compacted conversation, if this is one. */
function compactionIn(turns: readonly Turn[]): TextTurn | undefined {
  const opening = turns.find((turn) => turn.kind !== "text" || turn.role !== "system");
  return opening?.kind === "text" && opening.text === COMPACTION_QUESTION ? opening : undefined;
}

/** Gives a function that cuts one of these turns into turns with their true roles. */
export function splitterOf(turns: readonly Turn[], markers = NO_MARKERS): (turn: Turn) => readonly Turn[] {
  const [marking, compaction] = [markingOf(markers), compactionIn(turns)];
  return (turn) => (turn === compaction ? [{ ...compaction, role: "summary" }] : marking.split(turn));
}

/**
 * The user's own words in their last message. Empty if a summary came later, since it may have replaced their last.
 * Every hold shows this, so only the end of the conversation is searched.
 */
export function lastUserText({ turns }: Transcript, markers = NO_MARKERS): string {
  const splitTurn = splitterOf(turns, markers);
  for (const turn of turns.toReversed()) {
    for (const part of splitTurn(turn).toReversed()) {
      if (part.kind === "text" && part.role === "user") return part.text;
      if (isSummary(part)) return "";
    }
  }
  return "";
}

/** Gives marked text a turn with its true role. A summary or a cleared result makes the transcript incomplete. */
export function applyMarkers(transcript: Transcript, markers = NO_MARKERS): Transcript {
  const compaction = compactionIn(transcript.turns);
  const given = compaction
    ? transcript.turns.with(transcript.turns.indexOf(compaction), { ...compaction, role: "summary" })
    : transcript.turns;
  const runs = runsOf(given).map(markingOf(markers).markRun);
  const turns = joinRuns(runs.map((run) => run.turns));
  if (!transcript.complete) return { ...transcript, turns };
  if (runs.some((run) => run.hasSummary)) return transcriptOf(turns, "a summary has replaced part of the conversation");
  return transcriptOf(turns, runs.some((run) => run.hasCleared) ? "the client has cleared a tool's result" : undefined);
}
