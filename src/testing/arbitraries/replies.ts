// Completions with the quirks of real providers.

import fc, { type Arbitrary } from "fast-check";
import type { JsonObject } from "../../base/json/value.ts";
import { type CallPlan, callOf, callPlans, type Proposal } from "./calls.ts";
import { type AdviceMode, type RequestSample, validRequests } from "./requests.ts";
import { weighted } from "./scalars.ts";
import { texts } from "./schemas.ts";
import { type FunctionTool, type ToolSample, usually } from "./tools.ts";
import { type Hints, valuesOf } from "./values.ts";

export interface ProposedChoice {
  finish_reason: string | null | undefined;
  content: string | null;
  calls: Proposal[];
}

export interface ReplySample {
  /** For the scripted model. */
  reply: { completion: JsonObject & { usage: { completion_tokens: number } } };
  /** What it proposes. */
  choices: ProposedChoice[];
}

interface ChoicePlan extends Omit<ProposedChoice, "calls"> {
  calls: CallPlan[];
  habit: "none" | "legacy" | "blank legacy" | "reasoning";
}

const IN_TEXT = '<tool_call>{"name":"get_order","arguments":{}}</tool_call>';

function choicePlans(): Arbitrary<ChoicePlan> {
  const call = callPlans();
  return fc.record({
    calls: weighted([1, fc.array(call, { minLength: 1, maxLength: 1 })], [1, fc.array(call, { maxLength: 3 })]),
    finish_reason: weighted<ChoicePlan["finish_reason"]>(
      [5, usually("tool_calls", "stop")],
      [2, fc.constantFrom("length", "content_filter", "error", "finished", "", null, undefined)],
    ),
    content: fc.oneof(usually<string | null>(null, IN_TEXT), texts()),
    habit: usually("none", "legacy", "blank legacy", "reasoning"),
  });
}

function choiceOf(samples: ToolSample[], plan: ChoicePlan, index: number): [sent: JsonObject, ProposedChoice] {
  const { finish_reason, content, habit } = plan;
  const calls = plan.calls.map((call, at) => callOf(samples, call, `call_${index}_${at}`));
  const sent = calls.map((call) => call.sent);
  const message: JsonObject = { role: "assistant", content, tool_calls: sent };
  if (habit === "reasoning") message.reasoning_content = "The user wants a tool.";
  if (habit === "blank legacy") message.function_call = { name: "", arguments: "" };
  if (habit === "legacy" && sent.at(-1)?.function) {
    message.function_call = sent.pop()?.function;
    if (sent.length === 0) message.tool_calls = null;
  }
  return [
    { index, message, finish_reason },
    { finish_reason, content, calls: calls.map(({ proposal }) => proposal) },
  ];
}

type ReplyPlan = [first: ChoicePlan, second: ChoicePlan | null, tokens: number];

const replyPlans = (): Arbitrary<ReplyPlan> =>
  fc.tuple(choicePlans(), fc.option(choicePlans(), { freq: 2 }), usually(1, 12));

/** One call with no quirk. */
function plainPlans(): Arbitrary<ReplyPlan> {
  return callPlans().map(({ tool }) => {
    const calls: CallPlan[] = [{ tool, quirk: "none", envelope: "plain", id: "own" }];
    return [{ calls, finish_reason: "tool_calls", content: null, habit: "none" }, null, 1];
  });
}

function replyMakers(plans = replyPlans()): Arbitrary<(samples: ToolSample[]) => ReplySample> {
  return plans.map(([first, second, completion_tokens]) => (samples) => {
    const choices = (second ? [first, second] : [first]).map((plan, index) => choiceOf(samples, plan, index));
    const usage = { prompt_tokens: 1, completion_tokens, total_tokens: completion_tokens + 1 };
    return {
      reply: { completion: { choices: choices.map(([sent]) => sent), usage } },
      choices: choices.map(([, proposed]) => proposed),
    };
  });
}

/** Replies that call an application's own tools, well and badly. */
export function providerReplies(
  tools: FunctionTool[],
  hintsFor?: (schema: JsonObject) => Hints,
): Arbitrary<ReplySample> {
  if (tools.length === 0) throw new TypeError("providerReplies needs at least one tool");
  const samples = tools.map((tool) => {
    const schema = { type: "object", ...tool.function.parameters };
    return valuesOf(schema, hintsFor?.(schema)).map((valid) => ({ tool, valid: valid as JsonObject }));
  });
  // Most quirks raise a doubt, which would hide what the rules make of a hinted value.
  const plans = hintsFor ? fc.oneof(plainPlans(), replyPlans()) : replyPlans();
  return fc.tuple(fc.tuple(...samples), replyMakers(plans)).map(([drawn, make]) => make(drawn));
}

export type ExchangeSample = RequestSample & ReplySample;

/** A valid request, and a provider's reply to it. */
export function exchanges(mode?: AdviceMode): Arbitrary<ExchangeSample> {
  return fc.tuple(validRequests(mode), replyMakers()).map(([asked, make]) => ({ ...asked, ...make(asked.samples) }));
}
