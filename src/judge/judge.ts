// Judges one call: the gateway's doubts, then the rules, then the verdict. A failure on the way is a doubt.

import type { CallText, ToolCall } from "../base/calls.ts";
import { CountersignError, describeIssues, messageOf } from "../base/errors.ts";
import { writeJson } from "../base/json/value.ts";
import { isRetryable } from "../base/sandbox/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import { bindingFor, type Governance } from "../contract/governance.ts";
import type { SchemaChecker } from "../contract/schema/checker.ts";
import { laneOf } from "../identity/caller.ts";
import type { Freezes } from "../identity/freezes.ts";
import { freezeOn, frozenReason } from "../identity/frozen.ts";
import type { Bundle } from "../policy/bundle.ts";
import { FACT_NAMES, type InputBinding, type PolicyInput } from "../policy/input.ts";
import type { ParserBindings } from "../policy/parsed.ts";
import type { Rules } from "../policy/rules.ts";
import { callDigest } from "../receipts/digests.ts";
import { readArguments } from "./arguments.ts";
import { bindingDoubts, targetOf } from "./binding.ts";
import { codeModeDoubts } from "./code-mode.ts";
import { adviceError, canBeApproved, type Doubt, isFrozen } from "./doubts.ts";
import { type EvidenceQuery, type FoundEvidence, NOTHING_FOUND } from "./evidence.ts";
import type { Conversation } from "./facts/conversation.ts";
import { guardInput } from "./guard.ts";
import { inputWriter, timeOf, type WrittenInput } from "./input.ts";
import type { InputSizeLimit } from "./input-size.ts";
import type { Judgement } from "./judgement.ts";
import type { LookedUp, LookupQuery } from "./lookups.ts";
import type { ParsedArguments } from "./parsers/arguments.ts";
import type { Shadow } from "./shadow.ts";
import { type Decision, decide, NO_RULING } from "./verdict.ts";

/** What the calls of one request share. */
export interface EvaluationContext {
  caller: PolicyInput["caller"];
  request: PolicyInput["request"];
  governance: Governance;
  conversation: Conversation;
  inputLimit: InputSizeLimit;
  /** The heap that the request takes, if it is known. */
  weight?: number;
  /** Reads evidence from the database, not a cache. */
  fresh: boolean;
}

export interface ProposedCall {
  id: string;
  call: ToolCall;
  /** The supplied tool of that name. */
  tool: { schema?: string | undefined } | undefined;
  /** From the choice that the call came in. */
  doubts: Doubt[];
  /** The other calls of that choice. */
  others: readonly CallText[];
}

/** `policy test`, `eval` and `check` use this judge too, with a test case in place of the store and the clock. */
interface Deps {
  schemas: Pick<SchemaChecker, "validate">;
  rules: Pick<Rules, "evaluate">;
  bundles: { of(governance: Governance): Bundle };
  findEvidence(binding: InputBinding, query: EvidenceQuery): Promise<FoundEvidence>;
  /** Undefined for a call that needs no lookup. */
  lookUp?(query: LookupQuery): Promise<LookedUp> | undefined;
  parseArguments(bindings: ParserBindings, call: PolicyInput["call"], lane: string): Promise<ParsedArguments>;
  now(): Date;
  shadow?: Shadow;
  freezes?: Pick<Freezes, "applying">;
  limits: Limits;
}

type Ruled = { decision: Decision } & Pick<Judgement, "terms" | "charges" | "input">;

const EVERY_FACT = new Set(FACT_NAMES);

export class Judge {
  readonly #deps: Deps;

  constructor(deps: Deps) {
    this.#deps = deps;
  }

  async judge(
    evaluation: EvaluationContext,
    { id, call, tool, others, doubts: ofChoice }: ProposedCall,
  ): Promise<Judgement> {
    const { caller, request, conversation, inputLimit } = evaluation;
    const lane = laneOf(caller);
    const freeze = freezeOn((await this.#deps.freezes?.applying(caller)) ?? [], [call.name]);
    const given = freeze ? [frozenReason(freeze), ...ofChoice] : ofChoice;
    const { binding, schema } = bindingFor(evaluation.governance, call.name);
    const { value: args, doubts: ofText } = readArguments(call.arguments, this.#deps.limits);
    const found = binding ? await this.#evidence(evaluation, binding) : NOTHING_FOUND;
    inputLimit.check();
    const ofBinding = bindingDoubts({ name: call.name, supplied: tool !== undefined, args }, binding, found);

    const { action, outcomes, evidence_key } = found;
    const bundle = this.#deps.bundles.of(evaluation.governance);
    let ruled: Ruled;
    if (args) {
      const asked = { name: call.name, arguments: args, target: (binding && targetOf(binding, args)) ?? null };
      const lookingUp = freeze
        ? undefined
        : this.#deps.lookUp?.({ tenant: caller.tenant, call: asked, fresh: evaluation.fresh });
      const lookedUp = lookingUp && (await lookingUp);
      const ofGuard = { governance: evaluation.governance, schemas: [tool?.schema, schema] };
      const guard = binding?.effect && { guard: guardInput(ofGuard, binding) };
      const known = {
        call: asked,
        binding,
        action,
        outcomes,
        caller,
        request,
        time: timeOf(this.#deps.now()),
        ...guard,
        ...(lookedUp?.lookups && { lookups: lookedUp.lookups }),
      };
      const checking = this.#schemaDoubts(ofGuard.schemas, call.arguments, lane);
      const ofScript = codeModeDoubts(evaluation.governance, call, args);
      const [first, last] = [
        [...given, ...ofText],
        [...ofBinding, ...ofScript, ...(lookedUp?.doubts ?? [])],
      ];
      if (guard && !bundle.hasGuard) last.push(adviceError("the bundle lacks the guard, which `effect` needs"));
      const question = { known, doubts: [...first, ...last], conversation, others, ...ofGuard };
      const parsed = await this.#deps.parseArguments(bundle.parsers, asked, lane);
      inputLimit.check();
      const write = inputWriter(question, evaluation.governance.mode === "observe" ? EVERY_FACT : bundle.facts, parsed);
      // Nearly all arguments fit their schema, so the rules run beside that check, and again if it finds a fault.
      const ifValid = write(question.doubts);
      inputLimit.spend(ifValid.text.length);
      ruled = await this.#rule(bundle, ifValid, lane);
      const ofSchemas = await checking;
      if (ofSchemas.length > 0) {
        question.doubts = [...first, ...ofSchemas, ...last];
        const input = write(question.doubts);
        inputLimit.spend(input.text.length - ifValid.text.length);
        ruled = await this.#rule(bundle, input, lane);
      }
      // The shadow is a candidate for the shared bundle alone.
      if (!evaluation.governance.bundle && !freeze) {
        const { weight = this.#deps.limits.history_bytes } = evaluation;
        this.#deps.shadow?.compare({ id, lane, question, decision: ruled.decision, weight });
      }
    } else {
      inputLimit.spend(writeJson(binding).length);
      ruled = { decision: decide([...given, ...ofText, ...ofBinding], NO_RULING), terms: [], input: null };
    }

    const { policy_key = null, action_key = null, context = {} } = binding ?? {};
    const { collection_id, user_id } = request;
    // Text that parsers read differently may not have done what its binding says.
    const counts = ofBinding.length === 0 && ofText.every(canBeApproved);
    return {
      id,
      call,
      call_digest: callDigest(call),
      bundle_digest: bundle.digest,
      evidence: { policy_key, action_key, context, outcomes },
      subject: { collection_id, user_id, policy_key, action_key, evidence_key: counts ? evidence_key : null },
      verdict: ruled.decision.verdict,
      reasons: ruled.decision.reasons,
      doubts: ruled.decision.doubts,
      terms: ruled.terms,
      charges: ruled.charges,
      input: ruled.input,
    };
  }

  async #rule(bundle: Bundle, { text, doubts }: WrittenInput, lane: string): Promise<Ruled> {
    const ruling = doubts.some(isFrozen) ? NO_RULING : await this.#deps.rules.evaluate(bundle, text, lane);
    return { decision: decide(doubts, ruling), terms: ruling.approval, charges: ruling.budget, input: text };
  }

  #evidence({ caller, request, governance, fresh }: EvaluationContext, binding: InputBinding): Promise<FoundEvidence> {
    const { collection_id, user_id } = request;
    const asked = { tenant: caller.tenant, collection_id, user_id, governance, fresh };
    return this.#deps.findEvidence(binding, asked).catch((error: unknown) => {
      const missing = error instanceof CountersignError && error.code === "not_found";
      const failure = missing
        ? adviceError("the profile's collection does not exist")
        : adviceError("the policy record or its outcomes could not be read", true);
      return { ...NOTHING_FOUND, failure };
    });
  }

  async #schemaDoubts(schemas: (string | undefined)[], text: string, lane: string): Promise<Doubt[]> {
    const doubts: Doubt[] = [];
    for (const schema of schemas) {
      try {
        const issues = schema === undefined ? [] : await this.#deps.schemas.validate(schema, text, lane);
        if (issues.length > 0) doubts.push({ code: "arguments_invalid", message: describeIssues(issues) });
      } catch (error) {
        const message = `the arguments could not be checked against the schema: ${messageOf(error)}`;
        doubts.push(adviceError(message, isRetryable(error)));
      }
    }
    return doubts;
  }
}
