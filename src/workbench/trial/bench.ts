// Judges a trial with the gateway's own steps, on this thread, with what a store and a request would have supplied.

import type { ToolCall, ToolSelection } from "../../base/calls.ts";
import { describeIssues } from "../../base/errors.ts";
import { instantOf } from "../../base/json/instant.ts";
import { shapeReader } from "../../base/json/shape.ts";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import { Limits } from "../../base/settings/limits.ts";
import { bindingFor, governanceOf } from "../../contract/governance.ts";
import { schemaTasks } from "../../contract/schema/tasks.ts";
import { readArguments } from "../../judge/arguments.ts";
import { bindingDoubts, targetOf } from "../../judge/binding.ts";
import type { Doubt } from "../../judge/doubts.ts";
import { type FoundEvidence, NOTHING_FOUND } from "../../judge/evidence.ts";
import { Conversation } from "../../judge/facts/conversation.ts";
import { timeOf, writeInput } from "../../judge/input.ts";
import type { PolicyRecord } from "../../judge/outcomes/record.ts";
import { parseOnThisThread } from "../../judge/parsers/arguments.ts";
import { loadParsers } from "../../judge/parsers/registry.ts";
import { storedDoubts } from "../../judge/replay.ts";
import { checkSelection } from "../../judge/selection.ts";
import { type Decision, decide, NO_RULING } from "../../judge/verdict.ts";
import type { Bundle } from "../../policy/bundle.ts";
import { Evaluator } from "../../policy/evaluator.ts";
import type { FactName, Facts, InputBinding } from "../../policy/input.ts";
import type { ParserBindings, ParserName } from "../../policy/parsed.ts";
import type { Ruling } from "../../policy/ruling.ts";
import { proposalsFrom } from "../../protocols/chat/reply.ts";
import { readTranscript } from "../../protocols/chat/transcript.ts";
import type { Trial } from "./cases.ts";
import { ruleOn } from "./timed.ts";
import type { ToolDefinition } from "./tools.ts";

const LIMITS = shapeReader(Limits).parse({});
/** A Monday noon. Fixed, so that a test gives the same result on any day. */
const TIME = "2030-01-07T12:00:00Z";
const CALLER = { tenant: "default", principal: "agent", groups: [], profile: "default" };
const REQUEST = { collection_id: "default", user_id: null, session_id: null, model: null, metadata: {} };

export interface Tried extends Decision {
  /** Null when the arguments did not parse. */
  input: string | null;
  ruling: Ruling;
}

class StatedConversation extends Conversation {
  readonly #stated: Facts;

  constructor({ messages = [], memories = [], markers, facts = {} }: Trial) {
    const said = facts.last_user_message === undefined ? [] : [{ role: "user", content: facts.last_user_message }];
    super({ transcript: () => readTranscript([...messages, ...said]), memories, markers }, LIMITS);
    this.#stated = facts;
  }

  /** As in the gateway, a fact that is not wanted is left out. */
  override facts(wanted: ReadonlySet<FactName>, args: JsonObject): Facts {
    const drawn = super.facts(wanted, args);
    if (this.#stated.history) delete drawn.history_gap;
    const stated = Object.entries(this.#stated).filter(
      ([name]) => (name === "history_gap" ? "history" : name) in drawn,
    );
    return { ...drawn, ...Object.fromEntries(stated) };
  }
}

function bindingOf({ call, binding: { source = "profile", ...chosen } = {} }: Trial): InputBinding {
  const bindings = { [call.name]: { policy_key: "default", ...chosen } };
  return bindingFor({ ...governanceOf(undefined, undefined), source, bindings }, call.name).binding as InputBinding;
}

function evidenceOf({ action, outcomes }: Trial, { action_key }: InputBinding): FoundEvidence {
  const record =
    action && ({ context_schema: null, configuration: { actions: { [action_key]: action } } } as PolicyRecord);
  return { ...NOTHING_FOUND, record, action: action ?? null, outcomes: { ...NOTHING_FOUND.outcomes, ...outcomes } };
}

export class Bench {
  readonly #evaluator: Evaluator;
  readonly #facts: ReadonlySet<FactName>;
  readonly #parsers: ParserBindings;
  readonly #selection: ToolSelection;
  readonly #schemas = schemaTasks();

  /** With no tools, any call counts as supplied and fits its schema. `facts` are those to put in the input. */
  static async open(bundle: Bundle, tools: ToolDefinition[], facts = bundle.facts): Promise<Bench> {
    await loadParsers(Object.keys(bundle.parsers) as ParserName[]);
    return new Bench(bundle, tools, facts);
  }

  private constructor(bundle: Bundle, tools: ToolDefinition[], facts: ReadonlySet<FactName>) {
    this.#parsers = bundle.parsers;
    this.#evaluator = new Evaluator(bundle.program);
    this.#facts = facts;
    const supplied = tools.map(
      ({ name, parameters }) => [name, { pointer: "", schema: parameters && writeJson(parameters) }] as const,
    );
    this.#selection = { tools: new Map(supplied), mode: "auto", only: undefined, parallel: true, requested: "auto" };
  }

  judge(trial: Trial): Tried {
    const [call] = proposalsFrom([{ id: "call", function: trial.call }]) as [ToolCall];
    const binding = bindingOf(trial);
    const found = evidenceOf(trial, binding);
    const { value: args, doubts: ofText } = readArguments(call.arguments, LIMITS);
    const doubts = [
      ...storedDoubts(trial.doubts ?? []),
      ...ofText,
      ...this.#toolDoubts(call, args !== undefined),
      ...bindingDoubts({ name: call.name, supplied: true, args }, binding, found),
    ];
    if (!args) return { ...decide(doubts, NO_RULING), input: null, ruling: NO_RULING };

    const known = {
      call: { name: call.name, arguments: args, target: targetOf(binding, args) ?? null },
      binding,
      action: found.action,
      outcomes: found.outcomes,
      caller: { ...CALLER, ...(binding.source === "request" && { profile: null }), ...trial.caller },
      request: { ...REQUEST, ...trial.request },
      time: timeOf(instantOf(trial.time ?? TIME)),
    };
    const { text, doubts: given } = writeInput(
      { known, doubts, conversation: new StatedConversation(trial) },
      this.#facts,
      parseOnThisThread(this.#parsers, known.call),
    );
    const ruling = ruleOn(this.#evaluator, text, "rules");
    return { ...decide(given, ruling), input: text, ruling };
  }

  #toolDoubts(call: ToolCall, parsed: boolean): Doubt[] {
    if (this.#selection.tools.size === 0) return [];
    const schema = this.#selection.tools.get(call.name)?.schema;
    const issues = schema && parsed ? this.#schemas.argumentIssues([schema, call.arguments], new Map()) : [];
    if (issues.length > 0) return [{ code: "arguments_invalid", message: describeIssues(issues) }];
    return checkSelection(this.#selection, [call]).doubts.flat();
  }
}
