// Growing conversations, made of recorded airline runs and of real agents' shell commands.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import {
  type ConversationTurn,
  type ModelProtocolName,
  requestFor,
} from "../../src/testing/arbitraries/conversations.ts";
import { toolSet } from "./bodies.ts";

export interface Traffic {
  /** In bytes. A conversation grows from the first size to the second, and then a new one takes its place. */
  sizes: [from: number, to: number];
  /** How many go on at once. */
  live: number;
  /** Each request is a conversation that was never seen. */
  neverRepeats?: boolean;
  /** With one live conversation: it ends after this many requests, and starts at the first size. */
  turns?: number;
  /** How many recorded turns each request adds. Default: one. */
  step?: number;
}

/** Stands in every item, and is overwritten with its conversation's number, so that no two conversations share one. */
const MARK = "#0000000";
const ITEMS = "<items>";

function recordedTurns(data: string): ConversationTurn[] {
  const read = (path: string): string => readFileSync(join(data, path), "utf8");
  const commands = read("agent-commands/commands.jsonl").trim().split("\n");
  const turns: ConversationTurn[] = [];
  for (const { traj } of JSON.parse(read("tau-bench/gpt-4o-airline.json"))) {
    for (const [at, { role, content, tool_calls }] of traj.entries()) {
      if (content && (role === "user" || role === "assistant")) turns.push({ role, text: `${content} ${MARK}` });
      if (!tool_calls) continue;
      const { name, arguments: written } = tool_calls[0].function;
      const { command } = JSON.parse(commands[turns.length % commands.length] as string);
      turns.push(
        { role: "tool", name, arguments: JSON.parse(written), result: traj[at + 1]?.content ?? "" },
        // The commands were recorded without their output.
        { role: "tool", name: "run_shell", arguments: { command }, result: `${command}\nexit 0 ${MARK}` },
      );
    }
  }
  return turns;
}

/** Gives the body of each next request. `fields` are added at its top. */
export function conversationBodies(
  data: string,
  protocol: ModelProtocolName,
  { sizes: [from, to], live, neverRepeats, turns: most, step = 1 }: Traffic,
  fields: object,
): () => Buffer {
  const list = protocol === "responses" ? "input" : "messages";
  const itemsOf = (turn: ConversationTurn, at: number): string =>
    JSON.stringify(requestFor(protocol, { turns: [turn], tools: [] })[list])
      .slice(1, -1)
      .replaceAll("call_earlier_0", `call_${at}_${MARK}`);

  // All the turns in a row, with the places where a request may end. A conversation is a stretch of it.
  const turns = recordedTurns(data);
  const texts = turns.map((turn, at) => Buffer.from(`,${itemsOf(turn, at)}`));
  const recorded = Buffer.concat(texts);
  let size = 0;
  const ends = turns.flatMap(({ role }, at) => {
    size += texts[at]?.length ?? 0;
    return role === "assistant" ? [] : size;
  });
  const starts = ends.filter((end) => end + to < size).length;

  const opening = requestFor(protocol, {
    system: readFileSync(join(data, "tau-bench/airline-policy.md"), "utf8"),
    tools: [...JSON.parse(readFileSync(join(data, "tau-bench/airline-tools.json"), "utf8")), ...toolSet(0, 1)],
    turns: [
      { role: "user", text: `Please refund order A-1. ${MARK}` },
      { role: "tool", name: "get_user_details", arguments: { user_id: MARK }, result: "{}" },
    ],
  });
  const whole = { ...opening, ...fields, [list]: [...(opening[list] as object[]), ITEMS] };
  const [head, tail] = JSON.stringify(whole)
    .replaceAll("call_earlier_1", `call_${MARK}`)
    .split(`,"${ITEMS}"`)
    .map((text) => Buffer.from(text)) as [Buffer, Buffer];
  const [headMarks, marks] = [head, recorded].map((bytes) =>
    [...bytes.toString("latin1").matchAll(new RegExp(MARK, "g"))].map(({ index }) => index),
  ) as [number[], number[]];

  let opened = 0;
  function open(bytes: number): { mark: Buffer; start: number; end: number; firstMark: number } {
    const first = (++opened * 7919) % starts;
    const start = ends[first] as number;
    const end = ends.findIndex((each, at) => at > first && head.length + each - start >= bytes);
    const mark = Buffer.from(`#${opened.toString(36).padStart(MARK.length - 1, "0")}`);
    return { mark, start, end, firstMark: marks.findIndex((at) => at >= start) };
  }
  // Sizes are spread evenly, and in no order.
  const sizeOf = (count: number): number => from + (to - from) * ((count * 0.618034) % 1);
  const conversations = Array.from({ length: live }, (_, at) => open(sizeOf(at)));

  let sent = 0;
  return () => {
    if (most && sent % most === 0) conversations[0] = open(from);
    const slot = sent++ % live;
    let current = neverRepeats ? open(sizeOf(sent)) : (conversations[slot] as ReturnType<typeof open>);
    if (!neverRepeats) current.end += step;
    if (!neverRepeats && head.length + (ends[current.end] ?? size) - current.start > to) current = open(from);
    conversations[slot] = current;
    const { mark, start, firstMark } = current;
    const end = ends[current.end] as number;
    const body = Buffer.concat([head, recorded.subarray(start, end), tail]);
    for (const at of headMarks) body.set(mark, at);
    for (let at = firstMark; (marks[at] ?? size) < end; at++)
      body.set(mark, head.length + (marks[at] as number) - start);
    return body;
  };
}
