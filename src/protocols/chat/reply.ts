// Finds the calls that a model proposes, and gives each one form whatever its provider's habits.

import type { CallGroup, ToolCall } from "../../base/calls.ts";
import { invalidRequest, type ValidationIssue } from "../../base/errors.ts";
import { newCallId } from "../../base/ids.ts";
import { indexOr, isBlank, isText, listOf } from "../../base/json/lenient.ts";
import { objectSources } from "../../base/json/read.ts";
import { isObject, type JsonObject, pointerTo, writeJson } from "../../base/json/value.ts";
import type { ModelReply } from "../../base/protocol.ts";
import { upstreamFailed } from "../../upstream/failure.ts";
import { holdsCall } from "../hidden-calls.ts";
import { visibleText } from "./content.ts";
import { completionStatus, reachedTokenCap, type Written } from "./finish.ts";
import { checkEnvelope, isLegacyCall, lookAlikeIn, readsTwoWays } from "./hidden-calls.ts";

interface ProposedChoice {
  index: number;
  message: JsonObject;
  finish_reason: unknown;
  calls: ToolCall[];
}

/** The source text of the `arguments` object in the function at a pointer. */
export type ArgumentSources = (pointer: string) => string | undefined;

const BLANK_NOTE = "blank arguments were read as {}";
/** What a chat template puts around a call. */
const CALL_MARKUP_BYTES = 16;

/** Scans only when asked, as few providers send arguments as an object. */
export function sourcesIn(text: string | undefined): ArgumentSources {
  let found: Map<string, string> | undefined;
  return (pointer) => {
    if (text === undefined) return undefined;
    found ??= objectSources(text, "arguments");
    return found.get(`${pointer}/arguments`);
  };
}

/** An object is taken as it was written, since parsing has lost its repeated keys. */
export function argumentText(value: unknown, pointer: string, sources: ArgumentSources): string {
  if (typeof value === "string") return value;
  return (isObject(value) && sources(pointer)) || writeJson(value);
}

function functionCall(call: JsonObject, id: string, at: string, sources: ArgumentSources, notes: string[]): ToolCall {
  const given = call.function as JsonObject;
  const blank = isBlank(given.arguments) || (isText(given.arguments) && given.arguments.trim() === "null");
  const text = blank ? "{}" : argumentText(given.arguments, at, sources);
  if (blank) notes.push(BLANK_NOTE);
  else if (text !== given.arguments) notes.push("arguments were not a string, and were serialised");
  if (call.type !== "function") notes.push("a missing type was read as function");
  const native = { ...call, id, type: "function", function: { ...given, arguments: text } };
  return { kind: "function", id, name: given.name as string, arguments: text, native, notes };
}

function otherCall(call: JsonObject, id: string, notes: string[]): ToolCall {
  const inner = [call.custom, call.function].find(isObject) ?? call;
  const input = inner.input ?? inner.arguments ?? "";
  const name = typeof inner.name === "string" ? inner.name : "";
  const text = typeof input === "string" ? input : writeJson(input);
  return { kind: "unknown", id, name, arguments: text, native: { ...call, id }, notes };
}

/** Undefined unless every client would read it as this one custom call. */
function customCall({ function: blank, ...call }: JsonObject, id: string, notes: string[]): ToolCall | undefined {
  const { name, input = "" } = call.type === "custom" && isObject(call.custom) ? call.custom : {};
  if (!isText(name) || typeof input !== "string" || isLegacyCall(blank)) return undefined;
  if ((call.name ?? name) !== name || holdsCall({ ...call, name }, ["type", "custom"])) return undefined;
  const native = { ...call, id, custom: { name, input } };
  return { kind: "custom", id, name, arguments: writeJson({ input }), native, notes };
}

function isFunctionCall({ type, custom, function: given }: JsonObject): boolean {
  return (type === "function" || isBlank(type)) && custom == null && isObject(given) && isText(given.name);
}

function callsIn(toolCalls: unknown[], holder: string, sources: ArgumentSources): ToolCall[] {
  const ids = new Set<string>();
  return toolCalls.map((value, position) => {
    const call = isObject(value) ? value : { value };
    const id = isText(call.id) && !ids.has(call.id) ? call.id : newCallId();
    ids.add(id);
    const notes = id === call.id ? [] : [`the provider's id ${writeJson(call.id ?? null)} was replaced`];
    if (!isFunctionCall(call)) return customCall(call, id, notes) ?? otherCall(call, id, notes);
    return functionCall(call, id, `${holder}/tool_calls/${position}/function`, sources, notes);
  });
}

function legacyCall(given: unknown, holder: string, sources: ArgumentSources): ToolCall {
  const call = { type: "function", function: given };
  if (!isFunctionCall(call)) return otherCall(call, newCallId(), []);
  return { ...functionCall(call, newCallId(), `${holder}/function_call`, sources, []), kind: "legacy" };
}

const TWO_WAYS = "has a name, arguments or a call besides function.name and function.arguments; remove them";

function lookAlikeIssues(value: unknown, ...path: (string | number)[]): ValidationIssue[] {
  const key = lookAlikeIn(value);
  if (key === undefined) return [];
  return [{ pointer: pointerTo(...path, key), message: "passes for another key in some parsers; remove it" }];
}

/** Calls made elsewhere, or a 422. `sourceText` is the JSON object that has them as its `tool_calls`. */
export function proposalsFrom(toolCalls: unknown[], sourceText?: string): ToolCall[] {
  const issues = toolCalls.flatMap((call, at) => [
    ...lookAlikeIssues(call, "tool_calls", at),
    ...lookAlikeIssues(isObject(call) && call.function, "tool_calls", at, "function"),
    ...(readsTwoWays(call) ? [{ pointer: pointerTo("tool_calls", at), message: TWO_WAYS }] : []),
  ]);
  if (issues.length > 0) throw invalidRequest(issues);
  return callsIn(toolCalls, "", sourcesIn(sourceText));
}

/** A call that release 0.1.0 stored. It signed the input of a custom call as it was, with no object around it. */
export function readEarlyCall(native: JsonObject): ToolCall | undefined {
  return native.type === "custom" ? otherCall(native, "", []) : proposalsFrom([native])[0];
}

/** Every choice with its calls. Throws a 502 if a client could find any other call in the reply. */
export function proposalsOf({ value: completion, document, text, notes }: ModelReply): ProposedChoice[] {
  checkEnvelope(completion, document, "message");
  const sources = sourcesIn(text);
  return (completion.choices as JsonObject[]).map((choice, position) => {
    const message = isObject(choice.message) ? choice.message : {};
    const holder = `/choices/${position}/message`;
    const calls = callsIn(listOf(message.tool_calls), holder, sources);
    if (isLegacyCall(message.function_call)) calls.push(legacyCall(message.function_call, holder, sources));
    const given = [...listOf(message.tool_calls).map((call) => (call as JsonObject).function), message.function_call];
    for (const [at, call] of calls.entries()) call.notes.push(...(notes?.get(given[at]) ?? []));
    const index = indexOr(choice.index, position);
    return { index, message, finish_reason: choice.finish_reason, calls };
  });
}

function writtenIn({ message: { tool_calls, function_call, ...said }, calls }: ProposedChoice): Written {
  const texts = [writeJson(said), ...calls.map((call) => call.name + call.arguments)];
  return {
    bytes: Buffer.byteLength(texts.join("")) + calls.length * CALL_MARKUP_BYTES,
    endsBlank: calls.at(-1)?.notes.includes(BLANK_NOTE) ?? false,
  };
}

export function withoutCalls({ tool_calls, function_call, ...rest }: JsonObject): JsonObject {
  return rest;
}

/** A filtered choice may come with a reason and no message. */
function isChoice(choice: unknown): boolean {
  return isObject(choice) && (isObject(choice.message) || (choice.message == null && isText(choice.finish_reason)));
}

export function checkReply(completion: JsonObject): void {
  const choices = listOf(completion.choices);
  if (choices.length === 0 || !choices.every(isChoice)) throw upstreamFailed("answered 200 with no completion");
}

export function readReply(reply: ModelReply, request: JsonObject): CallGroup[] {
  const choices = proposalsOf(reply);
  const reachedCap = reachedTokenCap(request, reply.value.usage, choices, writtenIn);
  return choices.map(({ index, message, calls, finish_reason: reason }, at) => ({
    index,
    calls,
    text: visibleText(message.content),
    reasoning: withoutCalls(message),
    completion: { status: completionStatus(reason, reachedCap[at] === true), reason },
  }));
}
