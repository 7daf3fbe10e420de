// Judges calls that were made elsewhere: the path of `complete`, less memory and the upstream.

import { isObject, writeJson } from "../base/json/value.ts";
import type { ModelProtocol } from "../base/protocol.ts";
import type { Contract } from "../contract/contracts.ts";
import { observingProfile } from "../identity/caller.ts";
import type { Advice } from "./advice.ts";
import type { PipelineReply, RequestContext } from "./context.ts";
import { scopeOf } from "./context.ts";
import type { PipelineDeps } from "./deps.ts";
import { govern, resume } from "./govern.ts";
import type { IdempotentAttempt } from "./idempotency.ts";
import type { Render } from "./outcome.ts";
import { erasableOf } from "./recall.ts";
import { checkReplay } from "./replays.ts";

const render: Render = ({ advice }) => writeJson(advice);

export async function assess(
  deps: PipelineDeps,
  context: RequestContext,
  protocol: ModelProtocol,
): Promise<PipelineReply> {
  const ended = deps.meters.stopwatch();
  // This caller asks for verdicts, so a profile that observes gives them, unless the request brings its own bindings.
  const advised = isObject(context.body) && context.body.tool_advice != null;
  const observing = advised ? undefined : observingProfile(deps.settings.profiles, context.caller.profile);
  const checked = await deps.contracts.check(context, protocol.readAssessment, observing);
  const { request } = checked;
  const contract = checked.contract as Contract;
  const scope = await scopeOf(deps.collections, context, request.options);

  const run = async (attempt: IdempotentAttempt | undefined): Promise<string> => {
    if (attempt) attempt.erasable = erasableOf(deps, scope);
    // The body may have come long after the key was checked.
    await context.confirmKey();
    ended("contract");
    const groups = [{ index: 0, calls: request.calls(), text: "", reasoning: {} }];
    const proposal = { protocol, request, contract, scope, groups, memories: [] };
    return (await govern(deps, context, proposal, { render, attempt })).text;
  };
  const reply = await deps.idempotency.once(
    context,
    scope,
    run,
    resume(deps, context, contract, () => ({ render })),
  );
  const tools = (): string[] =>
    (JSON.parse(reply.text) as Advice).calls.flatMap(({ name, withheld }) => (withheld ? [] : name));
  checkReplay(reply, contract.governance, JSON.parse, tools);
  return { ...reply, confirmUnfrozen: () => deps.freezes.confirm(context.caller, tools) };
}
