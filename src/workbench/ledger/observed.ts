// Judges an observed call again under another profile, with its receipt in the place of the request and the store.

import type { ToolCall } from "../../base/calls.ts";
import { CountersignError } from "../../base/errors.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { writeJson } from "../../base/json/value.ts";
import type { Limits } from "../../base/settings/limits.ts";
import { transcriptOf } from "../../base/transcript.ts";
import type { Governance } from "../../contract/governance.ts";
import { SchemaChecker } from "../../contract/schema/checker.ts";
import { type FoundEvidence, NOTHING_FOUND } from "../../judge/evidence.ts";
import { Conversation, type DrawnFacts } from "../../judge/facts/conversation.ts";
import { sourceOf, type Trust, traceKey, UNTRACED, type ValuesToTrace } from "../../judge/facts/sources.ts";
import { InputSizeLimit } from "../../judge/input-size.ts";
import { Judge } from "../../judge/judge.ts";
import type { Judgement } from "../../judge/judgement.ts";
import type { ObservedCall } from "../../judge/observed.ts";
import { recordWith } from "../../judge/outcomes/record.ts";
import { parseInSandbox } from "../../judge/parsers/arguments.ts";
import type { Bundle } from "../../policy/bundle.ts";
import type { InputBinding, PolicyInput, Source } from "../../policy/input.ts";
import { protocolOf } from "../../protocols/protocols.ts";
import type { JudgementDetails } from "../../receipts/receipt.ts";
import type { Replays } from "./replays.ts";

export type ObservedDetails = JudgementDetails & { request_id: string; observed: ObservedCall };

class RecordedConversation extends Conversation {
  readonly #input: PolicyInput;
  readonly #traces: ObservedCall["traces"];

  constructor(input: PolicyInput, { traces }: ObservedCall, limits: Limits) {
    super({ transcript: () => transcriptOf([], undefined), memories: [] }, limits);
    this.#input = input;
    this.#traces = traces;
  }

  override facts(): DrawnFacts {
    const { history, history_gap, last_user_message, origins, other_calls } = this.#input;
    return { history: history && writeJson(history), history_gap, last_user_message, origins, other_calls };
  }

  override sources({ values }: ValuesToTrace, trust: Trust): Source[] {
    if (!values) return [UNTRACED];
    const traces = new Map(this.#traces?.map((trace) => [traceKey(trace), trace]));
    return values.map((value) => {
      const trace = traces.get(traceKey(value));
      if (trace) return sourceOf(value, trace, trust);
      throw new CountersignError("limit_exceeded", "the call had too many values to trace them all");
    });
  }
}

/** A receipt has the policy record of its own binding alone. */
function recordedEvidence(
  { binding: was, action, outcomes, doubts }: PolicyInput,
  binding: InputBinding,
): FoundEvidence {
  const addressOf = (one: InputBinding | null): unknown => one && [one.policy_key, one.action_key, one.context];
  if (!action || !sameJson(addressOf(was), addressOf(binding))) return NOTHING_FOUND;
  const found = { ...NOTHING_FOUND, record: recordWith(binding.action_key, action), action, outcomes };
  if (!doubts.includes("context_invalid")) return found;
  return { ...found, failure: { code: "context_invalid", message: "the context did not fit the policy record" } };
}

const checkers = new WeakMap<Replays, SchemaChecker>();

export function judgeObserved(
  replays: Replays,
  { bundle, governance, limits }: { bundle: Bundle; governance: Governance; limits: Limits },
  input: PolicyInput,
  { observed, tool_call: native, protocol }: ObservedDetails,
): Promise<Judgement> {
  const schemas = checkers.get(replays) ?? new SchemaChecker(replays.sandbox);
  checkers.set(replays, schemas);
  const judge = new Judge({
    schemas,
    rules: replays.rules,
    bundles: { of: () => bundle },
    findEvidence: async (binding) => recordedEvidence(input, binding),
    lookUp: async () => ({ lookups: input.lookups, doubts: [] }),
    parseArguments: (bindings, call, lane) => parseInSandbox(replays.sandbox, bindings, call, lane),
    now: () => new Date(input.time.unix_ms),
    limits,
  });
  const text = protocolOf(protocol).readCall(native)?.arguments ?? writeJson(input.call.arguments);
  const call: ToolCall = { id: "call", name: input.call.name, arguments: text, kind: observed.kind, native, notes: [] };
  const evaluation = {
    caller: input.caller,
    request: input.request,
    governance,
    conversation: new RecordedConversation(input, observed, limits),
    inputLimit: new InputSizeLimit(limits),
    fresh: false,
  };
  return judge.judge(evaluation, {
    id: call.id,
    call,
    tool: observed.tool ?? undefined,
    doubts: observed.doubts,
    others: [],
  });
}
