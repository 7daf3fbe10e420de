// Runs the gateway's judge on this thread, with a test case in place of the request, the store and the clock.

import type { ToolCall, ToolSelection } from "../../base/calls.ts";
import { roundToUnits } from "../../base/decimal.ts";
import { instantOf } from "../../base/json/instant.ts";
import { shapeReader } from "../../base/json/shape.ts";
import { writeJson } from "../../base/json/value.ts";
import { Limits } from "../../base/settings/limits.ts";
import { governanceOf } from "../../contract/governance.ts";
import { schemaTasks } from "../../contract/schema/tasks.ts";
import { checkBudgets } from "../../judge/budgets/usage.ts";
import { type FoundEvidence, NOTHING_FOUND } from "../../judge/evidence.ts";
import { Conversation, type DrawnFacts } from "../../judge/facts/conversation.ts";
import { InputSizeLimit } from "../../judge/input-size.ts";
import { type EvaluationContext, Judge } from "../../judge/judge.ts";
import type { Judgement } from "../../judge/judgement.ts";
import { recordWith } from "../../judge/outcomes/record.ts";
import { parseOnThisThread } from "../../judge/parsers/arguments.ts";
import { loadParsers } from "../../judge/parsers/registry.ts";
import { storedDoubts } from "../../judge/replay.ts";
import { checkSelection } from "../../judge/selection.ts";
import { NO_RULING } from "../../judge/verdict.ts";
import type { Bundle } from "../../policy/bundle.ts";
import type { FactName, Facts, InputBinding, Source } from "../../policy/input.ts";
import type { ParserName } from "../../policy/parsed.ts";
import type { Ruling } from "../../policy/ruling.ts";
import { proposalsFrom } from "../../protocols/chat/reply.ts";
import { readTranscript } from "../../protocols/chat/transcript.ts";
import { type TimedEvaluator, timedEvaluator } from "../timed.ts";
import type { ToolDefinition } from "../tools.ts";
import type { CaseInput } from "./cases.ts";

const LIMITS = shapeReader(Limits).parse({});
/** A Monday noon. Fixed, so that a test gives the same result on any day. */
const TIME = "2030-01-07T12:00:00Z";
const CALLER = { tenant: "default", principal: "agent", groups: [], profile: "default" };
const REQUEST = { collection_id: "default", user_id: null, session_id: null, model: null, metadata: {} };

export interface CaseResult extends Judgement {
  /** What the rules answered, before the gateway's doubts were added. */
  ruling: Ruling;
}

class StatedConversation extends Conversation {
  readonly #stated: Facts;

  constructor({ messages = [], memories = [], markers, facts = {} }: CaseInput) {
    const said = facts.last_user_message === undefined ? [] : [{ role: "user", content: facts.last_user_message }];
    super({ transcript: () => readTranscript([...messages, ...said]), memories, markers }, LIMITS);
    this.#stated = facts;
  }

  /** As in the gateway, a fact that is not wanted is left out. */
  override facts(...query: Parameters<Conversation["facts"]>): DrawnFacts {
    const drawn = super.facts(...query);
    if (this.#stated.history) delete drawn.history_gap;
    const stated = Object.entries(this.#stated).filter(
      ([name]) => (name === "history_gap" ? "history" : name) in drawn,
    );
    const { history, ...others }: Facts = Object.fromEntries(stated);
    return { ...drawn, ...others, ...(history && { history: writeJson(history) }) };
  }

  override sources(...query: Parameters<Conversation["sources"]>): Source[] {
    return this.#stated.sources ?? super.sources(...query);
  }
}

function contextOf(trial: CaseInput): EvaluationContext {
  const { source = "profile", ...chosen } = trial.binding ?? {};
  const { call, known, user_messages } = trial;
  const own = (trial.binding || !trial.bindings) && { [call.name]: { policy_key: "default", ...chosen } };
  const bindings = { ...trial.bindings, ...own };
  return {
    caller: { ...CALLER, ...(source === "request" && { profile: null }), ...trial.caller },
    request: { ...REQUEST, ...trial.request },
    governance: { ...governanceOf(undefined, undefined), source, bindings, known, user_messages },
    conversation: new StatedConversation(trial),
    inputLimit: new InputSizeLimit(LIMITS),
    fresh: false,
  };
}

function statedEvidence({ action, outcomes }: CaseInput, { action_key }: InputBinding): FoundEvidence {
  const record = action && recordWith(action_key, action);
  return { ...NOTHING_FOUND, record, action: action ?? null, outcomes: { ...NOTHING_FOUND.outcomes, ...outcomes } };
}

export class LocalJudge {
  readonly #evaluate: TimedEvaluator;
  readonly #bundle: Bundle;
  readonly #selection: ToolSelection;
  readonly #schemas = schemaTasks();

  /** With no tools, any call counts as supplied and fits its schema. `facts` are those to put in the input. */
  static async open(bundle: Bundle, tools: ToolDefinition[], facts = bundle.facts): Promise<LocalJudge> {
    await loadParsers(Object.keys(bundle.parsers) as ParserName[]);
    return new LocalJudge(bundle, tools, facts);
  }

  private constructor(bundle: Bundle, tools: ToolDefinition[], facts: ReadonlySet<FactName>) {
    this.#evaluate = timedEvaluator(bundle.program, "rules");
    this.#bundle = { ...bundle, facts };
    const supplied = tools.map(
      ({ name, parameters }) => [name, { pointer: "", schema: parameters && writeJson(parameters) }] as const,
    );
    this.#selection = { tools: new Map(supplied), mode: "auto", only: undefined, parallel: true, requested: "auto" };
  }

  async judge(trial: CaseInput): Promise<CaseResult> {
    let ruling = NO_RULING;
    const judge = new Judge({
      schemas: { validate: async (schema, text) => this.#schemas.argumentIssues([schema, text], new Map()) },
      rules: {
        evaluate: async (_bundle, input) => {
          ruling = await this.#evaluate(input);
          return ruling;
        },
      },
      bundles: { of: () => this.#bundle },
      findEvidence: async (binding) => statedEvidence(trial, binding),
      lookUp: async () => ({ lookups: trial.lookups, doubts: [] }),
      parseArguments: async (bindings, call) => parseOnThisThread(bindings, call),
      now: () => instantOf(trial.time ?? TIME),
      limits: LIMITS,
    });
    const [call] = proposalsFrom([{ id: "call", function: trial.call }]) as [ToolCall];
    const { tools } = this.#selection;
    const ofSelection = tools.size === 0 ? [] : checkSelection(this.#selection, [call]).doubts.flat();
    const doubts = [...storedDoubts(trial.doubts ?? []), ...ofSelection];
    const proposed = { id: call.id, call, tool: tools.get(call.name), doubts, others: [] };
    const used = new Map(Object.entries(trial.used ?? {}));
    const judged = { ...(await judge.judge(contextOf(trial), proposed)), ruling };
    return checkBudgets(judged, ({ name }) => roundToUnits(String(used.get(name) ?? 0), "up") ?? 0n);
  }
}
