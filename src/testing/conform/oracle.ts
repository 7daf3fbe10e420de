// What the contract says of a drawn exchange. It shares no code with the gateway's judge, so that it can check it.

import { sameJson } from "../../base/json/canonical.ts";
import type { Proposal } from "../arbitraries/calls.ts";
import type { ExchangeSample, ProposedChoice } from "../arbitraries/replies.ts";
import type { AdvisedRequest } from "../arbitraries/requests.ts";

export interface Expected extends Proposal {
  choice_index: number;
  /** Those that the call is sure to raise. It may raise more, but if this is empty it raises none, unless `mayMisfit`. */
  doubts: string[];
  /** Its arguments were changed in a way that its schema may or may not allow, and no binding objects to that. */
  mayMisfit: boolean;
}

const where = (conditions: Record<string, boolean>): string[] =>
  Object.keys(conditions).filter((code) => conditions[code]);

function completionDoubts({ request, reply }: ExchangeSample, { finish_reason }: ProposedChoice): string[] {
  if (finish_reason === "length" || finish_reason === "error") return ["completion_incomplete"];
  if (finish_reason === "content_filter") return ["completion_filtered"];
  const capped = reply.completion.usage.completion_tokens >= (request.max_tokens ?? Number.POSITIVE_INFINITY);
  return where({ completion_unverified: capped || (finish_reason !== "stop" && finish_reason !== "tool_calls") });
}

function violates(request: AdvisedRequest, call: Proposal, { calls }: ProposedChoice): boolean {
  const { tools, tool_choice: choice, parallel_tool_calls } = request;
  const allowed = choice === "none" ? [] : choice && typeof choice === "object" ? [choice] : tools;
  if (call.custom || !allowed.some((tool) => tool.function.name === call.name)) return true;
  return parallel_tool_calls === false && calls.length > 1;
}

/** Against the records of `POLICY_RECORDS`. */
function bindingDoubts({ tools, tool_advice: { bindings } }: AdvisedRequest, { name, value }: Proposal): string[] {
  const binding = new Map(Object.entries(bindings)).get(name);
  if (!value) return [];
  if (!binding) return where({ unbound_tool: tools.some((tool) => tool.function.name === name) });
  const { policy_key, action_key, context, target_argument, fixed_arguments } = binding;
  const { [target_argument]: target, ...others } = value;
  const found = ["open", "incident"].includes(policy_key) && ["any", "pinned", "risky"].includes(action_key);
  return where({
    argument_mismatch: target === undefined || !sameJson(others, fixed_arguments),
    policy_not_found: !found,
    target_mismatch: found && action_key === "pinned" && target !== undefined && target !== "api",
    context_invalid: found && policy_key === "incident" && context.issue !== "slow",
  });
}

/** Every call of the reply, in order. Under a profile that binds every tool, the request's bindings are not sent. */
export function expectedCalls(exchange: ExchangeSample, profiled = false): Expected[] {
  return exchange.choices.flatMap((choice, choice_index) =>
    choice.calls.map((call) => ({
      ...call,
      choice_index,
      mayMisfit:
        profiled &&
        !exchange.samples.some(
          ({ tool, valid }) => tool.function.name === call.name && sameJson(valid, call.value ?? null),
        ),
      doubts: [
        ...(call.flaw ? [call.flaw] : []),
        ...where({ selection_violated: violates(exchange.request, call, choice) }),
        ...(profiled ? [] : bindingDoubts(exchange.request, call)),
        ...completionDoubts(exchange, choice),
      ],
    })),
  );
}

export const leavesInAnnotate = ({ doubts }: Expected): boolean =>
  !doubts.some((code) => ["selection_violated", "completion_incomplete", "completion_filtered"].includes(code));

/** `sets` holds what the rules answered. */
export function expectedVerdict(
  { doubts }: Expected,
  sets: Record<"block" | "ask" | "act" | "approval" | "errors", unknown[]> & { history_gap?: string },
): string {
  if (sets.block.length > 0) return "BLOCK";
  const against = [...doubts, ...sets.errors, ...sets.ask, ...sets.approval];
  return against.length === 0 && !sets.history_gap && sets.act.length > 0 ? "ACT" : "ASK";
}
