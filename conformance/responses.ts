// The recorded exchanges of the Responses API, read as its clients read them.

import { isObject, type JsonObject } from "../src/base/json/value.ts";
import { type Received, replayRecordings } from "./recorded.ts";

const CLIENT_CALL = /^(function|custom_tool|shell|local_shell|apply_patch|computer)_call$|^mcp_approval_request$/;
const CALL_EVENT = /^response\.(function_call_arguments|custom_tool_call_input)\./;

const isCall = ({ type, execution }: JsonObject): boolean =>
  CLIENT_CALL.test(String(type)) || (execution === "client" && String(type).endsWith("_call"));

const outputOf = (response: unknown): JsonObject[] => (isObject(response) && (response.output as JsonObject[])) || [];

function providersPart({ model_resolution, ...value }: JsonObject): JsonObject {
  return isObject(value.response) ? { ...value, response: providersPart(value.response) } : value;
}

/** A stream is read three ways: by its last snapshot, by its finished items, and by its deltas. */
function contentOf(reply: Received): unknown {
  if ("whole" in reply) return outputOf(reply.whole);
  const finished = reply.events.filter(({ type }) => type === "response.output_item.done");
  const deltas: Record<string, string> = {};
  for (const { type, output_index, delta } of reply.events) {
    const place = `${output_index} ${type}`;
    if (typeof delta === "string" && delta !== "") deltas[place] = (deltas[place] ?? "") + delta;
  }
  const items = Object.fromEntries(finished.map(({ output_index, item }) => [output_index, item]));
  return { output: outputOf(reply.events.at(-1)?.response), items, deltas };
}

function callsIn(reply: Received): number {
  if ("whole" in reply) return outputOf(reply.whole).filter(isCall).length;
  const items = reply.events.flatMap(({ item, response }) => (isObject(item) ? [item] : outputOf(response)));
  return items.filter(isCall).length + reply.events.filter(({ type }) => CALL_EVENT.test(String(type))).length;
}

export const responses = (dataFolder: string) =>
  replayRecordings(dataFolder, {
    title: "Recorded Responses",
    file: "responses.jsonl",
    path: "/v1/responses",
    isRefused: ({ background, conversation }) => background === true || conversation != null,
    providersPart,
    contentOf,
    callsIn,
  });
