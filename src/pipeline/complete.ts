// The path of an authenticated request for a model's reply, in any protocol:
//
//   contract (422) → memory → upstream → govern (judge, commit, wait) → reply
//                                ↑_______________|  after a refusal, up to `refusal_retries` times

import type { CallGroup } from "../base/calls.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import type { ModelProtocol, ModelRequest, ReplyAdditions } from "../base/protocol.ts";
import { LONGEST_WAIT } from "../base/settings/profiles.ts";
import { adviceNotAllowed, type Contract } from "../contract/contracts.ts";
import { allowsHosted } from "../contract/governance.ts";
import { observingProfile } from "../identity/caller.ts";
import { freezeOn, frozenError } from "../identity/frozen.ts";
import { needsStore, type UnlessAway } from "../store/availability.ts";
import type { Row } from "../store/insert.ts";
import type { Plan } from "../upstream/plan.ts";
import type { RenderedReply } from "./commit.ts";
import { type PipelineReply, type RequestContext, type RequestScope, scopeOf } from "./context.ts";
import { differsAtProvider, recordLastAttempt, recordWithheld, restoreWithheld } from "./continuation.ts";
import type { PipelineDeps } from "./deps.ts";
import { anyHosted, callsIn, refuseFrozenHosted, toolsOf } from "./frozen.ts";
import { type Generated, generate } from "./generate.ts";
import { answer, resume, settle } from "./govern.ts";
import type { IdempotentAttempt } from "./idempotency.ts";
import { heldRefusal } from "./notice.ts";
import { ObservedCompletion } from "./observe.ts";
import type { Render, RequestOutcome } from "./outcome.ts";
import { ownerRows } from "./provider-ids.ts";
import { erasableOf, type Recalled, recall } from "./recall.ts";
import {
  denialDoubts,
  type EarlierAttempts,
  isUpstreamFailure,
  type ModelAttempt,
  nextRetry,
  type Retry,
  withEarlier,
} from "./recovery.ts";
import { adviceIn, checkReplay } from "./replays.ts";

/** A request that has passed the contract. */
interface CheckedRequest {
  protocol: ModelProtocol;
  request: ModelRequest;
  contract: Contract | undefined;
  scope: RequestScope;
  plan: Plan;
  /** Set if the key's profile observes. Only such a request goes on without the database. */
  observed: ObservedCompletion | undefined;
  unlessAway: UnlessAway;
  /** It has no contract, but a freeze applies, so a stream's calls are kept back until they can be read. */
  screened: boolean;
}

/** What a reply holds apart from the verdicts. */
interface ReplyContent {
  reply: JsonObject;
  additions: ReplyAdditions;
  earlier?: EarlierAttempts | undefined;
}

/** Whether the client expects a call or JSON, and would fail on a notice. Such a client gets an error instead. */
export function refusesWhenHeld({ governance, selection }: Contract, { structured }: ModelRequest): boolean {
  return governance.mode === "enforce" && (structured || selection.mode === "required");
}

function renderer(
  { protocol, request, contract }: CheckedRequest,
  { reply, additions, earlier }: ReplyContent,
  write: Generated["write"],
): Render {
  return (outcome) => {
    const { advice, withheld } = withEarlier(earlier, outcome);
    const refusal =
      outcome.withheld.length > 0 && contract && refusesWhenHeld(contract, request) && heldRefusal(withheld);
    if (refusal) return refusal;
    const own = protocol.writeReply(reply, outcome.groups);
    // A stream has been joined as it went.
    const whole = earlier && !request.stream ? protocol.retry.join(earlier.reply, own) : own;
    return write(protocol.replyFields({ ...additions, advice }), whole);
  };
}

class Completion {
  /** Names the calls in the reply that `run` gave. */
  tools: () => string[] = () => [];
  readonly #deps: PipelineDeps;
  readonly #context: RequestContext;
  readonly #checked: CheckedRequest;
  #recalled: Recalled | undefined;
  /** In seconds, for all the attempts together. */
  #waitLeft: number;
  /** The key of a stream's first attempt, if a call of it was withheld. The client knows the whole stream by it. */
  #openedAs: string | undefined;

  constructor(deps: PipelineDeps, context: RequestContext, checked: CheckedRequest) {
    this.#deps = deps;
    this.#context = context;
    this.#checked = checked;
    this.#waitLeft = checked.request.stream ? LONGEST_WAIT.streamed : LONGEST_WAIT.unstreamed;
  }

  async run(claimed: IdempotentAttempt | undefined): Promise<string> {
    const { protocol, request, contract } = this.#checked;
    const replaced = await this.#prepare(claimed);
    if (!contract) return this.#relay(replaced, claimed);
    let proposed = await this.#ask({ replaced }, claimed);
    const unanswered = proposed.claimed;
    for (let left = contract.governance.refusal_retries ?? 0; ; left--) {
      const settled = await this.#govern(contract, proposed, unanswered, left > 0);
      const body = this.#context.body as JsonObject;
      const retry = left > 0 ? nextRetry(protocol, request, body, proposed, settled.outcome) : undefined;
      const next = retry && (await this.#askAgain(retry));
      if (!next) return answer(settled).text;
      proposed = next;
    }
  }

  /** Gives the fields to send in the place of the caller's. */
  async #prepare(claimed: IdempotentAttempt | undefined): Promise<JsonObject> {
    const [deps, body] = [this.#deps, this.#context.body as JsonObject];
    const { protocol, request, contract, scope, unlessAway } = this.#checked;
    const { memory, continuation } = protocol;
    const ended = deps.meters.stopwatch();
    const markers = contract?.governance.markers;
    const asked = { scope, request, body, markers };
    const options = { ...request.options, features: { memory: false } };
    this.#recalled =
      memory &&
      (await unlessAway(
        () => recall(deps, memory, asked),
        () => recall(deps, memory, { ...asked, request: { ...request, options } }),
      ));
    if (claimed) claimed.erasable = this.#recalled?.erasable ?? erasableOf(deps, scope);
    const restored =
      continuation &&
      (await unlessAway(
        () => restoreWithheld(deps.db, scope.tenant, continuation, body, request),
        () => undefined,
      ));
    if (restored) request.conversation = restored.conversation;
    ended("memory");
    return (this.#recalled ?? restored)?.replaced ?? {};
  }

  async #ask(
    { replaced, earlier, continued }: Partial<Retry> & Pick<Retry, "replaced">,
    claimed?: IdempotentAttempt,
  ): Promise<ModelAttempt> {
    const context = this.#context;
    const { protocol, request, contract, plan, observed, unlessAway, screened } = this.#checked;
    const ended = this.#deps.meters.stopwatch();
    const hosted = screened ? anyHosted : contract && ((type: string) => allowsHosted(contract.governance, type));
    const deferUntilText = contract !== undefined && refusesWhenHeld(contract, request);
    const generation = {
      protocol,
      request,
      plan,
      continued,
      deferUntilText,
      governed: contract !== undefined || screened,
      allowsHosted: hosted,
      tap: observed?.tap,
      unlessAway,
    };
    const ask = (): Promise<Generated> => generate(this.#deps, context, generation, replaced, claimed);
    const generated = await (context.trace?.generating(protocol.name, request.model, ask) ?? ask());
    // A key that was revoked meanwhile opens no hold, and adds nothing to memory.
    await context.confirmKey();
    ended("upstream");
    const groups = contract ? protocol.readReply(generated.answer, context.body as JsonObject, hosted) : [];
    return { ...generated, replaced, groups, earlier };
  }

  /** Undefined if the refusal must stand as the reply, as it does when the upstream fails before a word has left. */
  async #askAgain(retry: Retry): Promise<ModelAttempt | undefined> {
    const { signal, requestId: request_id } = this.#context;
    if (signal.aborted) return undefined;
    try {
      return await this.#ask(retry);
    } catch (err) {
      if (retry.continued?.begun || !isUpstreamFailure(err)) throw err;
      this.#deps.log.warn({ request_id, err }, "a retry after a refusal failed");
      return undefined;
    }
  }

  /** What memory makes of the reply, and all the rows that commit with it. */
  #finish(reply: JsonObject, isRetry: boolean): Partial<ReturnType<Recalled["finish"]>> & { rows: Row[] } {
    const { protocol, scope } = this.#checked;
    const remembered = this.#recalled?.finish(reply, isRetry);
    const owned = ownerRows(scope.tenant, protocol.continuation, reply);
    return { ...remembered, rows: [...(remembered?.rows ?? []), ...owned] };
  }

  async #relay(replaced: JsonObject, claimed: IdempotentAttempt | undefined): Promise<string> {
    const { protocol, request, observed, unlessAway, screened } = this.#checked;
    const proposed = await this.#ask({ replaced }, claimed).catch((error: unknown) => {
      observed?.failed(error);
      throw error;
    });
    const { answer, claimed: attempt } = proposed;
    const read = (): CallGroup[] => callsIn(protocol, answer, this.#context.body);
    this.tools = () => toolsOf(read());
    const groups = screened ? read() : [];
    const freeze = screened && freezeOn(await this.#deps.freezes.applying(this.#context.caller), toolsOf(groups));
    if (freeze) return this.#blockFrozen({ ...proposed, groups }, frozenError(freeze));
    const leaving = groups.map(({ calls, reasoning }) => ({ calls, reasoning, withholds: false, notice: undefined }));
    const whole = screened && request.stream ? protocol.writeReply(answer.value, leaving) : undefined;
    const write = (fields: JsonObject): string => proposed.write(fields, whole);
    const { resolution } = answer;
    const { memory, rows, committed } = this.#finish(answer.value, false);
    const reply = write(protocol.replyFields({ resolution, memory }));
    const commit = async (): Promise<string> => {
      await this.#deps.ledger.commit({
        entries: [],
        rows: attempt ? [...rows, attempt.row({ reply, releases: false })] : rows,
      });
      committed?.();
      return reply;
    };
    const unlearned = (): string => {
      if (memory) memory.context.memory_learning = { status: "disabled" };
      return write(protocol.replyFields({ resolution, memory }));
    };
    return unlessAway(commit, unlearned).finally(() => observed?.answered(answer, this.#recalled?.memories ?? []));
  }

  /** A profile that observes governs this one reply. A key with no profile, or no database, gets the refusal. */
  async #blockFrozen(proposed: ModelAttempt, refusal: Error): Promise<string> {
    const { settings, contracts } = this.#deps;
    const profile = observingProfile(settings.profiles, this.#context.caller.profile);
    const checking = profile && contracts.check(this.#context, this.#checked.protocol.readRequest, profile);
    const checked = await checking?.catch(() => undefined);
    if (!checked?.contract) throw refusal;
    const { contract } = checked;
    Object.assign(this.#checked, checked);
    const govern = (): Promise<RenderedReply> => this.#govern(contract, proposed, proposed.claimed, false);
    return answer(await this.#checked.unlessAway(govern, () => Promise.reject(refusal))).text;
  }

  async #govern(
    contract: Contract,
    { answer: { value: reply, resolution }, write, open, groups, earlier }: ModelAttempt,
    claimed: IdempotentAttempt | undefined,
    mayRetry: boolean,
  ): Promise<RenderedReply> {
    const [deps, context] = [this.#deps, this.#context];
    const { protocol, request, scope } = this.#checked;
    const { memory, rows, committed } = this.#finish(reply, earlier !== undefined);
    const content: ReplyContent = { reply, additions: { resolution, memory }, earlier };
    const calls = { protocol, request, contract, scope, groups, memories: this.#recalled?.memories ?? [] };
    const { refusal_retries, wait_seconds } = contract.governance;
    const doubts = refusal_retries ? await denialDoubts(deps.db, context, calls, earlier) : [];
    const began = performance.now();
    const settled = await settle(
      deps,
      context,
      { ...calls, doubts },
      {
        render: renderer(this.#checked, content, write),
        content,
        attempt: claimed,
        rows,
        committed,
        mayRetry,
        replaces: earlier !== undefined,
        carriedBy: protocol,
        longestWait: this.#waitLeft,
        // Without keep-alives, clients would give up.
        beforeWait: wait_seconds > LONGEST_WAIT.unstreamed ? open : undefined,
      },
    );
    this.#waitLeft = Math.max(0, this.#waitLeft - (performance.now() - began) / 1000);
    this.tools = () => toolsOf(settled.outcome.groups);
    await this.#record(reply, settled.outcome);
    return settled;
  }

  async #record(reply: JsonObject, { advice }: RequestOutcome): Promise<void> {
    const { protocol, request, scope } = this.#checked;
    const { db } = this.#deps;
    const key = advice.calls.some(differsAtProvider) && protocol.continuation?.keyOf(reply);
    if (key) await recordWithheld(db, scope.tenant, key, advice);
    if (this.#openedAs) await recordLastAttempt(db, scope.tenant, this.#openedAs, String(reply.id), advice);
    else if (key && request.stream) this.#openedAs = key;
  }
}

export async function complete(
  deps: PipelineDeps,
  context: RequestContext,
  protocol: ModelProtocol,
): Promise<PipelineReply> {
  const ended = deps.meters.stopwatch();
  const observation = deps.observer.begin(context.caller);
  const { request, contract } = await deps.contracts.check(context, protocol.readRequest);
  // Under such a profile, only a request with its own `tool_advice` has a contract. It asked to be governed.
  if (contract) observation?.countUnjudged(adviceNotAllowed());
  const observed = observation && !contract ? new ObservedCompletion(deps, context, protocol, observation) : undefined;
  let unlessAway = observation && !contract ? observation.unlessAway : needsStore;
  const scope = await unlessAway(
    () => scopeOf(deps.collections, context, request.options),
    () => {
      // With no collection, nothing of this request can be stored, even if the database is back before it ends.
      unlessAway = async (_work, otherwise) => otherwise();
      return { tenant: context.caller.tenant, collection_id: "", user_id: null };
    },
  );
  const plan = deps.upstream.plan(request.model, request.options.strict_model);
  const screened = !contract && (await deps.freezes.applying(context.caller)).length > 0;
  if (screened || contract?.selection.hosted?.length) await refuseFrozenHosted(deps, context, protocol);
  const checked = { protocol, request, contract, scope, plan, observed, unlessAway, screened };
  let completion: Completion | undefined;

  const run = (claimed: IdempotentAttempt | undefined): Promise<string> => {
    ended("contract");
    completion = new Completion(deps, context, checked);
    return completion.run(claimed);
  };
  // Only an unstreamed request can be resumed, so its reply is one JSON text.
  const asJson: Generated["write"] = (fields, governed) => writeJson({ ...governed, ...fields });
  const resumer =
    contract &&
    resume(deps, context, contract, (content) => ({
      render: renderer(checked, content as ReplyContent, asJson),
      carriedBy: protocol,
    }));
  const reply = await deps.idempotency.once(context, scope, run, resumer, unlessAway);
  const tools = (): string[] => completion?.tools() ?? toolsOf(callsIn(protocol, reply.text, context.body));
  if (contract) checkReplay(reply, contract.governance, adviceIn, tools);
  return { ...reply, streamed: request.stream, confirmUnfrozen: () => deps.freezes.confirm(context.caller, tools) };
}
