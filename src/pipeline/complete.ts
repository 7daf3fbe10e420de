// The path of an authenticated request for a model's reply, in any protocol:
//
//   contract (422) → memory → upstream → govern (judge, commit, wait) → reply

import { type JsonObject, writeJson } from "../base/json/value.ts";
import type { ModelProtocol, ModelRequest, ReplyAdditions } from "../base/protocol.ts";
import type { Contract } from "../contract/contracts.ts";
import { allowsHosted } from "../contract/governance.ts";
import type { PipelineReply, RequestContext } from "./context.ts";
import { scopeOf } from "./context.ts";
import { recordWithheld, restoreWithheld } from "./continuation.ts";
import type { PipelineDeps } from "./deps.ts";
import { type Generated, generate } from "./generate.ts";
import { govern, resume } from "./govern.ts";
import type { IdempotentAttempt } from "./idempotency.ts";
import { heldRefusal } from "./notice.ts";
import type { Render } from "./outcome.ts";
import { erasableOf, recall } from "./recall.ts";

/** What a reply holds apart from the verdicts. */
interface ReplyContent {
  reply: JsonObject;
  additions: ReplyAdditions;
}

/** Whether the client expects a call or JSON, and would fail on a notice. Such a client gets an error instead. */
export function refusesWhenHeld({ governance, selection }: Contract, { structured }: ModelRequest): boolean {
  return governance.mode === "enforce" && (structured || selection.mode === "required");
}

export async function complete(
  deps: PipelineDeps,
  context: RequestContext,
  protocol: ModelProtocol,
): Promise<PipelineReply> {
  const ended = deps.meters.stopwatch();
  const { request, contract } = await deps.contracts.check(context, protocol.readRequest);
  const body = context.body as JsonObject;
  const scope = await scopeOf(deps.collections, context, request.options);
  const plan = deps.upstream.plan(request.model, request.options.strict_model);
  const strict = contract !== undefined && refusesWhenHeld(contract, request);
  const hosted = contract && ((type: string) => allowsHosted(contract.governance, type));

  const renderer =
    ({ reply, additions }: ReplyContent, write: Generated["write"]): Render =>
    ({ groups, advice, withheld }) =>
      (strict && heldRefusal(withheld)) ||
      write(protocol.replyFields({ ...additions, advice }), protocol.writeReply(reply, groups));

  const run = async (claimed: IdempotentAttempt | undefined): Promise<string> => {
    ended("contract");
    const markers = contract?.governance.markers;
    const recalled = protocol.memory && (await recall(deps, protocol.memory, { scope, request, body, markers }));
    if (claimed) claimed.erasable = recalled?.erasable ?? erasableOf(deps, scope);
    const { continuation } = protocol;
    const restored = continuation && (await restoreWithheld(deps.db, scope.tenant, continuation, body, request));
    if (restored) request.conversation = restored.conversation;
    ended("memory");

    const generation = {
      protocol,
      request,
      plan,
      governed: contract !== undefined,
      deferUntilText: strict,
      allowsHosted: hosted,
    };
    const { answer, write, attempt } = await generate(
      deps,
      context,
      generation,
      (recalled ?? restored)?.replaced,
      claimed,
    );
    // A key that was revoked meanwhile opens no hold, and adds nothing to memory.
    await context.confirmKey();
    ended("upstream");

    const groups = contract && protocol.readReply(answer, body, hosted);
    const { memory, rows = [], committed } = recalled?.finish(answer.value) ?? {};
    const additions = { resolution: answer.resolution, memory };
    if (!contract || !groups) {
      const reply = write(protocol.replyFields(additions));
      await deps.ledger.commit({
        entries: [],
        rows: attempt ? [...rows, attempt.row({ reply, releases: false })] : rows,
      });
      committed?.();
      return reply;
    }
    const content: ReplyContent = { reply: answer.value, additions };
    const proposal = { protocol, request, contract, scope, groups, memories: recalled?.memories ?? [] };
    const delivery = { render: renderer(content, write), content, attempt, rows, committed };
    const { text, outcome } = await govern(deps, context, proposal, delivery);
    const key = outcome.withheld.length > 0 && continuation?.keyOf(answer.value);
    if (key) await recordWithheld(deps.db, scope.tenant, key, outcome.advice);
    return text;
  };

  // Only an unstreamed request can be resumed, so its reply is one JSON text.
  const asJson: Generated["write"] = (fields, governed) => writeJson({ ...governed, ...fields });
  const resumer = contract && resume(deps, context, contract, (content) => renderer(content as ReplyContent, asJson));
  return { ...(await deps.idempotency.once(context, scope, run, resumer)), streamed: request.stream };
}
