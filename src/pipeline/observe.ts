// Judges a completion of a key whose profile observes, after its reply has left as if the key had no profile.

import type { ToolSelection } from "../base/calls.ts";
import { readJson } from "../base/json/read.ts";
import { isObject, type JsonObject, stepsOf } from "../base/json/value.ts";
import type { ModelProtocol, ModelReply, StreamGate } from "../base/protocol.ts";
import { type Contract, hostedRefusal } from "../contract/contracts.ts";
import type { Observation } from "../judge/observer.ts";
import { HOSTED, type SeenDefinition } from "../receipts/inventory/shapes.ts";
import type { RelayOptions } from "../upstream/relay.ts";
import { type RequestContext, scopeOf } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { anyHosted, callsIn } from "./frozen.ts";
import { settle } from "./govern.ts";

function definitionsOf(body: unknown, tools: ToolSelection["tools"]): SeenDefinition[] {
  return Array.from(tools, ([name, { kind = "function", schema, pointer }]) => {
    // In every protocol the description is beside the schema.
    const steps = stepsOf(pointer).slice(0, -1);
    const tool = steps.reduce((value, step) => (value as JsonObject | undefined)?.[step], body);
    const description = isObject(tool) && typeof tool.description === "string" ? tool.description : undefined;
    return { name, kind, description, parameters: schema ? (readJson(schema).value as JsonObject) : undefined };
  });
}

export class ObservedCompletion {
  readonly #deps: PipelineDeps;
  readonly #context: RequestContext;
  readonly #protocol: ModelProtocol;
  readonly #observation: Observation;
  /** Assembles a stream's calls, and what it lets through goes nowhere. */
  #gate: StreamGate | undefined;
  #unreadable: unknown;
  #streamedBytes = 0;

  constructor(deps: PipelineDeps, context: RequestContext, protocol: ModelProtocol, observation: Observation) {
    this.#deps = deps;
    // The request's share of the heap is given back with its reply. The observer bounds what comes after.
    this.#context = { ...context, reserve: () => {} };
    this.#protocol = protocol;
    this.#observation = observation;
  }

  readonly tap: RelayOptions["tap"] = (event, read) => {
    if (this.#unreadable) return;
    const request = this.#context.body as JsonObject;
    this.#gate ??= this.#protocol.openStream({ governed: true, request, allowsHosted: anyHosted, read });
    this.#streamedBytes += event.data.length;
    try {
      this.#gate.pass(event);
    } catch (error) {
      this.#unreadable = error;
    }
  };

  /** A stream that broke off may have carried calls. */
  failed(error: unknown): void {
    if (this.#gate) this.#observation.countUnjudged(error);
  }

  answered(answer: ModelReply, memories: string[]): void {
    const bytes = this.#context.source.bytes.length + (answer.text?.length ?? this.#streamedBytes);
    this.#observation.attemptLater(bytes, () => this.#judge(answer, memories));
  }

  async #judge(answer: ModelReply, memories: string[]): Promise<void> {
    const [deps, context, protocol] = [this.#deps, this.#context, this.#protocol];
    const { profile, sawTools, countUnjudged } = this.#observation;
    const checked = await deps.contracts.check(context, protocol.readRequest, profile);
    const { request } = checked;
    const contract = checked.contract as Contract;
    const { tools, hosted = [] } = contract.selection;
    sawTools(tools, () => definitionsOf(context.body, tools));
    sawTools(hosted, () => hosted.map(({ type }) => ({ name: type, kind: HOSTED })));

    // A provider that ignored `stream` sent its reply as one text.
    const gate = answer.text === undefined ? this.#gate : undefined;
    if (gate && this.#unreadable) throw this.#unreadable;
    const groups = callsIn(protocol, gate?.end() ?? answer, context.body);
    if (groups.some(({ calls }) => calls.length > 0)) {
      const scope = await scopeOf(deps.collections, context, request.options);
      await settle(deps, context, { protocol, request, contract, scope, groups, memories }, { render: () => "" });
    }
    const refusal = hostedRefusal(profile, contract.selection);
    if (refusal) countUnjudged(refusal);
  }
}
