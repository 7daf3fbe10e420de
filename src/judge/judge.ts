// Judges one call: the gateway's doubts, then the rules, then the verdict. A failure on the way is a doubt.

import type { Limits } from "../config/limits.ts";
import { bindingFor, type Governance } from "../contract/governance.ts";
import type { SchemaChecker } from "../contract/schema/checker.ts";
import { CountersignError, describeFaults, messageOf } from "../errors.ts";
import { laneOf } from "../identity/caller.ts";
import type { Bundle } from "../policy/bundle.ts";
import type { InputBinding, PolicyInput } from "../policy/input.ts";
import type { Rules } from "../policy/rules.ts";
import { callDigest } from "../receipts/digests.ts";
import { readArguments } from "./arguments.ts";
import { bindingDoubts, targetOf } from "./binding.ts";
import type { Call } from "./choice.ts";
import { adviceError, canBeApproved, type Doubt } from "./doubts.ts";
import { type EvidenceParts, type Found, findEvidence, NOTHING_FOUND } from "./evidence.ts";
import type { Conversation } from "./facts/conversation.ts";
import { type Question, timeOf, writeInput } from "./input.ts";
import type { Judgement } from "./judgement.ts";
import type { Shadow } from "./shadow.ts";
import { type Decision, decide, NO_RULING } from "./verdict.ts";

/** What the calls of one request share. */
export interface Situation {
  caller: PolicyInput["caller"];
  request: PolicyInput["request"];
  governance: Governance;
  conversation: Conversation;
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
}

interface Parts extends EvidenceParts {
  schemas: SchemaChecker;
  rules: Rules;
  bundles: { readonly active: Bundle };
  shadow: Shadow;
  limits: Limits;
}

type Ruled = Decision & Pick<Judgement, "terms" | "input">;

export class Judge {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  async judge(situation: Situation, { id, call, tool, doubts: given }: Proposal): Promise<Judgement> {
    const { caller, request, conversation } = situation;
    const lane = laneOf(caller);
    const { binding, schema } = bindingFor(situation.governance, call.name);
    const { value: args, doubts: ofText } = readArguments(call.arguments, this.#parts.limits);
    const [found, ofSchemas] = await Promise.all([
      binding ? this.#evidence(situation, binding) : NOTHING_FOUND,
      args ? this.#schemaDoubts([tool?.schema, schema], call.arguments, lane) : [],
    ]);
    const ofBinding = bindingDoubts({ name: call.name, supplied: tool !== undefined, args }, binding, found);
    const doubts = [...given, ...ofText, ...ofSchemas, ...ofBinding];

    const { action, outcomes, evidence_key } = found ?? NOTHING_FOUND;
    const bundle = this.#parts.bundles.active;
    let ruled: Ruled = { ...decide(doubts, NO_RULING), terms: [], input: null };
    if (args) {
      const asked = { name: call.name, arguments: args, target: (binding && targetOf(binding, args)) ?? null };
      const known = { call: asked, binding, action, outcomes, caller, request, time: timeOf(new Date()) };
      const question = { known, doubts, conversation };
      ruled = await this.#rule(bundle, question, lane);
      this.#parts.shadow.compare({ id, lane, question, verdict: ruled.verdict });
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
      ...ruled,
    };
  }

  async #rule(bundle: Bundle, question: Question, lane: string): Promise<Ruled> {
    const { text, doubts } = writeInput(question, bundle.facts);
    const ruling = await this.#parts.rules.evaluate(bundle, text, lane);
    return { ...decide(doubts, ruling), terms: ruling.approval, input: text };
  }

  /** Undefined when it could not be read. */
  #evidence({ caller, request, governance, fresh }: Situation, binding: InputBinding): Promise<Found | undefined> {
    const asked = { tenant: caller.tenant, collection_id: request.collection_id, user_id: request.user_id };
    return findEvidence(this.#parts, binding, { ...asked, governance, fresh }).catch((error: unknown) =>
      // A profile's collection may exist in another tenant only. Then it holds no record for this one.
      error instanceof CountersignError && error.code === "not_found" ? NOTHING_FOUND : undefined,
    );
  }

  async #schemaDoubts(schemas: (string | undefined)[], text: string, lane: string): Promise<Doubt[]> {
    const doubts: Doubt[] = [];
    for (const schema of schemas) {
      try {
        const faults = schema === undefined ? [] : await this.#parts.schemas.validate(schema, text, lane);
        if (faults.length > 0) doubts.push({ code: "arguments_invalid", message: describeFaults(faults) });
      } catch (error) {
        doubts.push(adviceError(`the arguments could not be checked against the schema: ${messageOf(error)}`));
      }
    }
    return doubts;
  }
}
