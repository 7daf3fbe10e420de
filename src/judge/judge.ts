// Judges one call: the gateway's doubts, then the rules, then the verdict. A failure on the way is a doubt.

import { CountersignError, describeFaults, messageOf } from "../base/errors.ts";
import { writeJson } from "../base/json/value.ts";
import { isRetryable } from "../base/sandbox/error.ts";
import type { Limits } from "../base/settings/limits.ts";
import { bindingFor, type Governance } from "../contract/governance.ts";
import type { SchemaChecker } from "../contract/schema/checker.ts";
import { laneOf } from "../identity/caller.ts";
import type { Bundle } from "../policy/bundle.ts";
import type { InputBinding, PolicyInput } from "../policy/input.ts";
import type { Rules } from "../policy/rules.ts";
import { type CallText, callDigest } from "../receipts/digests.ts";
import { readArguments } from "./arguments.ts";
import { bindingDoubts, targetOf } from "./binding.ts";
import { adviceError, canBeApproved, type Doubt } from "./doubts.ts";
import { type EvidenceParts, type Found, findEvidence, NOTHING_FOUND } from "./evidence.ts";
import type { Conversation } from "./facts/conversation.ts";
import { type Question, timeOf, writeInput } from "./input.ts";
import type { Allowance } from "./input-size.ts";
import type { Judgement } from "./judgement.ts";
import type { Call } from "./selection.ts";
import type { Shadow } from "./shadow.ts";
import { type Decision, decide, NO_RULING } from "./verdict.ts";

/** What the calls of one request share. */
export interface Situation {
  caller: PolicyInput["caller"];
  request: PolicyInput["request"];
  governance: Governance;
  conversation: Conversation;
  allowance: Allowance;
  /** Reads evidence from the database, not a cache. */
  fresh: boolean;
}

export interface Proposal {
  id: string;
  call: Call;
  /** The supplied tool of that name. */
  tool: { schema?: string | undefined } | undefined;
  /** From the choice that the call came in. */
  doubts: Doubt[];
  /** The other calls of that choice. */
  others: readonly CallText[];
}

interface Parts extends EvidenceParts {
  schemas: SchemaChecker;
  rules: Rules;
  bundles: { readonly active: Bundle };
  shadow: Shadow;
  limits: Limits;
}

type Ruled = { decision: Decision } & Pick<Judgement, "terms" | "input">;

export class Judge {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async judge(situation: Situation, { id, call, tool, others, doubts: given }: Proposal): Promise<Judgement> {
    const { caller, request, conversation, allowance } = situation;
    const lane = laneOf(caller);
    const { binding, schema } = bindingFor(situation.governance, call.name);
    const { value: args, doubts: ofText } = readArguments(call.arguments, this.#parts.limits);
    const found = binding ? await this.#evidence(situation, binding) : NOTHING_FOUND;
    allowance.check();
    const ofBinding = bindingDoubts({ name: call.name, supplied: tool !== undefined, args }, binding, found);
    const doubts = [...given, ...ofText, ...ofBinding];

    const { action, outcomes, evidence_key } = found;
    const bundle = this.#parts.bundles.active;
    let ruled: Ruled;
    if (args) {
      const asked = { name: call.name, arguments: args, target: (binding && targetOf(binding, args)) ?? null };
      const known = { call: asked, binding, action, outcomes, caller, request, time: timeOf(new Date()) };
      const question = { known, doubts, conversation, others };
      // Most arguments fit their schemas, so the rules run meanwhile, and again only if they must hear of a doubt.
      const checking = this.#schemaDoubts([tool?.schema, schema], call.arguments, lane);
      ruled = await this.#rule(bundle, question, lane, allowance);
      const ofSchemas = await checking;
      if (ofSchemas.length > 0) {
        question.doubts = [...given, ...ofText, ...ofSchemas, ...ofBinding];
        ruled = await this.#rule(bundle, question, lane, allowance);
      }
      this.#parts.shadow.compare({ id, lane, question, verdict: ruled.decision.verdict });
    } else {
      allowance.spend(writeJson(binding));
      ruled = { decision: decide(doubts, NO_RULING), terms: [], input: null };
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
      input: ruled.input,
    };
  }

  async #rule(bundle: Bundle, question: Question, lane: string, allowance: Allowance): Promise<Ruled> {
    allowance.check();
    const { text, doubts } = writeInput(question, bundle.facts);
    allowance.spend(text);
    const ruling = await this.#parts.rules.evaluate(bundle, text, lane);
    return { decision: decide(doubts, ruling), terms: ruling.approval, input: text };
  }

  #evidence({ caller, request, governance, fresh }: Situation, binding: InputBinding): Promise<Found> {
    const { collection_id, user_id } = request;
    const asked = { tenant: caller.tenant, collection_id, user_id, governance, fresh };
    return findEvidence(this.#parts, binding, asked).catch((error: unknown) => {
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
        const faults = schema === undefined ? [] : await this.#parts.schemas.validate(schema, text, lane);
        if (faults.length > 0) doubts.push({ code: "arguments_invalid", message: describeFaults(faults) });
      } catch (error) {
        const message = `the arguments could not be checked against the schema: ${messageOf(error)}`;
        doubts.push(adviceError(message, isRetryable(error)));
      }
    }
    return doubts;
  }
}
