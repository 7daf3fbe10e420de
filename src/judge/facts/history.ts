// Pairs a conversation's earlier calls with their results.

import { isObject, type JsonObject } from "../../json/value.ts";
import type { Facts } from "../../policy/input.ts";
import { type Budget, budgetOf, isResult, parsedOrText, resultOf } from "./messages.ts";

export type History = NonNullable<Facts["history"]>;
type Entry = History[number];

const byId = (id: unknown): string => `id ${typeof id === "string" || typeof id === "number" ? id : ""}`;
const byName = (name: unknown): string => `name ${typeof name === "string" ? name : ""}`;

/** A message's calls, each with the key by which its result will name it. */
function callsOf({ tool_calls, function_call }: JsonObject): [key: string, call: unknown][] {
  const listed = Array.isArray(tool_calls) ? tool_calls.filter(isObject) : [];
  const calls = listed.map((call): [string, unknown] => [byId(call.id), call.function ?? call.custom]);
  if (isObject(function_call) && function_call.name) calls.push([byName(function_call.name), function_call]);
  return calls;
}

function argumentsOf(call: JsonObject, budget: Budget): unknown {
  const written = call.arguments ?? call.input ?? "";
  if (typeof written !== "string") return written;
  return written.trim() === "" ? {} : parsedOrText(written, budget);
}

/** Adds the result of each message that it reads to `results`. */
export function historyOf(messages: readonly JsonObject[], limits: Budget, results: Map<JsonObject, unknown>): History {
  const budget = budgetOf(limits);
  const history: History = [];
  // Some providers give every call of a message the same id. Their results then come in the calls' order.
  const latest = new Map<string, { message: JsonObject; entries: Entry[]; answered: number }>();
  for (const message of messages) {
    if (isResult(message)) {
      const calls = latest.get(message.role === "tool" ? byId(message.tool_call_id) : byName(message.name));
      const entry = calls && (calls.entries[calls.answered++] ?? calls.entries.at(-1));
      if (!entry) continue;
      entry.result = resultOf(message, budget);
      results.set(message, entry.result);
    } else if (message.role === "assistant") {
      for (const [key, call] of callsOf(message)) {
        if (!isObject(call) || typeof call.name !== "string") continue;
        const entry: Entry = { name: call.name, arguments: argumentsOf(call, budget), result: null };
        history.push(entry);
        const calls = latest.get(key);
        if (calls?.message === message) calls.entries.push(entry);
        else latest.set(key, { message, entries: [entry], answered: 0 });
      }
    }
  }
  return history;
}
