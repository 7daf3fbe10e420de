// Which calls a reply may carry.

import type { ChatCompletion, ChatCompletionMessageFunctionToolCall as FunctionCall } from "openai/resources";
import { type ExchangeSample, exchanges } from "../../arbitraries/replies.ts";
import { type Expected, leavesInAnnotate } from "../oracle.ts";
import { property } from "../property.ts";
import { ensure, ensureSame, type PropertyCase } from "../trial.ts";

function callsIn({ message: { tool_calls, function_call } }: ChatCompletion.Choice): unknown[] {
  const functions = [...(tool_calls ?? []).map((call) => (call as FunctionCall).function ?? call), function_call];
  return functions.flatMap((call) => (call?.name === "" || !call ? [] : [[call.name, call.arguments]]));
}

function checkEmptied({ message, finish_reason }: ChatCompletion.Choice, given: unknown): void {
  ensure(!("tool_calls" in message || "function_call" in message), "a message that lost its calls keeps their key");
  ensure(message.content?.trim(), "a message that lost its calls has no content");
  const kept = given === "length" || given === "content_filter";
  ensureSame("the finish reason of a message that lost its calls", finish_reason, kept ? given : "stop");
}

async function checkLeaving(exchange: ExchangeSample, trial: PropertyCase, leaves: (call: Expected) => boolean) {
  const { completion, advice, calls } = await trial.advised(exchange);
  ensureSame("the number of choices", completion.choices.length, exchange.choices.length);
  for (const [index, choice] of completion.choices.entries()) {
    const proposed = calls.map(({ expected }) => expected).filter(({ choice_index }) => choice_index === index);
    const leaving = proposed.filter(leaves).map((call) => [call.name, call.arguments]);
    ensureSame(`the calls left in choice ${index}`, callsIn(choice), leaving);
    if (proposed.length > 0 && leaving.length === 0) checkEmptied(choice, exchange.choices[index]?.finish_reason);
  }
  const withheld = calls.filter(({ expected }) => !leaves(expected)).map(({ told }) => told.receipt_id);
  const marked = advice.calls.filter((call) => call.withheld).map(({ receipt_id }) => receipt_id);
  const held = advice.held.map(({ receipt_id }) => receipt_id);
  ensureSame("the calls marked as withheld", marked, withheld);
  ensureSame("the calls that have a hold", held, withheld);
  ensureSame("authorization_granted", advice.authorization_granted, false);
  ensure(
    advice.held.every(({ status }) => status === "pending" || status === "blocked"),
    "a hold needs no vote",
  );
}

export const hold = property({
  name: "hold lets no call out",
  cases: exchanges("hold"),
  check: (exchange, trial) => checkLeaving(exchange, trial, () => false),
});

export const annotate = property({
  name: "annotate withholds exactly the unsound calls",
  cases: exchanges("annotate"),
  check: (exchange, trial) => checkLeaving(exchange, trial, leavesInAnnotate),
});
