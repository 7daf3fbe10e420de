// A stream means the same however the network cuts it.

import { createParser } from "eventsource-parser";
import type { ChatCompletionChunk } from "openai/resources";
import type { Advice } from "../../../pipeline/advice.ts";
import { exchanges } from "../../arbitraries/replies.ts";
import { streams } from "../../arbitraries/streams.ts";
import type { Answered } from "../../client.ts";
import { ensure, ensureSame, leavingCalls } from "../case.ts";
import { property } from "../property.ts";

type Event = Partial<ChatCompletionChunk> & { error?: { code: string }; memory_context?: { tool_advice?: Advice } };

interface Result {
  status: number;
  error?: string;
  done: boolean;
  choices: { content: string; calls: Record<string, string>; finish_reason?: string }[];
  advice?: Advice;
}

/** What a client has once it has read the stream. */
function resultOf({ status, text, body }: Answered): Result {
  const result: Result = { status, error: body?.error?.code, done: false, choices: [] };
  const add = ({ choices = [], error, memory_context }: Event): void => {
    result.error ??= error?.code;
    result.advice ??= memory_context?.tool_advice;
    for (const { index, delta, finish_reason } of choices) {
      const choice = result.choices[index] ?? { content: "", calls: {} };
      result.choices[index] = choice;
      choice.content += delta?.content ?? "";
      choice.finish_reason = finish_reason || choice.finish_reason;
      for (const call of [...(delta?.tool_calls ?? []), { index: "legacy", function: delta?.function_call }]) {
        const piece = `${call.function?.name ?? ""}${call.function?.arguments ?? ""}`;
        if (piece) choice.calls[call.index] = (choice.calls[call.index] ?? "") + piece;
      }
    }
  };
  const onData = (data: string): void => {
    if (data === "[DONE]") result.done = true;
    else add(JSON.parse(data));
  };
  createParser({ onEvent: ({ data }) => onData(data) }).feed(text);
  return result;
}

/** Without the ids of holds, which differ from one request to the next. */
function comparable({ choices, advice, ...rest }: Result): unknown {
  const spoken = choices.map((choice) => ({ ...choice, content: choice.content.replace(/hold \w+/g, "hold") }));
  return { ...rest, choices: spoken, calls: advice?.calls.map(({ name, verdict }) => [name, verdict]) };
}

/** A stream that ends in an error has no advice, and must have let nothing out. */
function checkWithheld({ choices, advice }: Result): void {
  const leaving = leavingCalls(advice, "a stream");
  const delivered = choices.flatMap(({ calls }) => Object.keys(calls));
  ensureSame("the number of calls in a governed stream", delivered.length, leaving.length);
}

const rulesFailed = ({ text }: Answered): boolean => text.includes('"advice_error"');

export const splitting = property({
  name: "a stream's result does not depend on how its bytes are split",
  situations: ["a whole stream", "a withheld call in a stream"],
  cases: streams(exchanges()),
  async check({ request: advised, choices, stream }, trial) {
    const request = { ...advised, tool_advice: undefined, stream: true };
    const { profiled } = trial.deployment.clients;
    for (const client of profiled ? [trial.agent, profiled] : [trial.agent]) {
      const whole = await trial.chat(request, { body: stream.text }, { client });
      const split = await trial.chat(request, { body: stream.pieces, gapMs: 1 }, { client });
      const result = resultOf(split);
      trial.judged.push(...(result.advice?.calls ?? []));
      if (client === profiled) checkWithheld(result);
      if ([whole, split].some(rulesFailed)) continue;
      ensureSame("the result of the split stream", comparable(result), comparable(resultOf(whole)));
      if (!stream.complete) ensure(result.error && !result.done, "a broken stream did not end with an error");
      if (result.advice?.calls.some(({ withheld }) => withheld)) trial.met("a withheld call in a stream");
      if (!stream.complete || client === profiled) continue;
      trial.met("a whole stream");
      ensureSame(
        "the ending and the texts of the stream",
        [result.done, result.choices.map(({ content }) => content)],
        [true, choices.map(({ content }) => content ?? "")],
      );
    }
  },
});
