// Holds: read, vote, redeem and follow.

import { Type } from "@sinclair/typebox";
import { ContextQuery, HoldContext, readContext } from "../../approvals/context.ts";
import { voteWithEdit } from "../../approvals/edit.ts";
import { ApprovalEvent } from "../../approvals/events.ts";
import { EventLog, follow } from "../../approvals/follow.ts";
import { countHolds, HoldCount, HoldCountQuery, HoldQuery, ProgressQuery } from "../../approvals/search.ts";
import { Hold, HoldProgress } from "../../approvals/view.ts";
import { checkVoteRequest, VoteRequest, vote } from "../../approvals/vote.ts";
import { CountersignError } from "../../base/errors.ts";
import { Closed } from "../../base/json/shape.ts";
import { jsonEvent } from "../../base/sse.ts";
import type { Authenticator } from "../../identity/authenticator.ts";
import type { PipelineDeps } from "../../pipeline/deps.ts";
import { RedeemRequest, Redemption, redeem } from "../../pipeline/redeem.ts";
import { PageOf, readInTurn } from "../../store/page.ts";
import { abortOnHangUp, eventsOf, headerOf, IDEMPOTENCY_HEADER, runPipeline } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";

const READERS = ["approver", "auditor", "agent"] as const;

const WaitQuery = Closed({
  wait: Type.Number({ minimum: 0, maximum: 200, default: 0, description: "Seconds to wait while it is pending." }),
});

export interface ApprovalDeps extends PipelineDeps {
  authenticator: Authenticator;
  /** The gateway's address as approvers reach it. */
  publicUrl(): string;
}

function beginWaiting({ reservation }: Context["request"]): void {
  if (reservation?.beginWaiting() !== false) return;
  throw new CountersignError("overloaded", "Too many requests are waiting (limits.in_flight_mb).");
}

async function streamEvents(
  deps: ApprovalDeps & { eventLog: EventLog },
  { caller, request, reply }: Context,
): Promise<void> {
  const last = headerOf(request, "last-event-id");
  if (last !== undefined && !/^\d{1,15}$/.test(last)) {
    throw new CountersignError("bad_request", "Last-Event-ID must be the id of an event from this route.");
  }
  beginWaiting(request);
  const events = eventsOf(reply);
  for await (const item of follow(
    deps,
    caller,
    last === undefined ? undefined : Number(last),
    abortOnHangUp(reply).signal,
  )) {
    // An id with no data is no event, but tells the client where to resume.
    await events.write(`id: ${item.id}\n${item.event ? jsonEvent(item.event) : "\n"}`);
  }
  events.end();
}

export function approvalRoutes(deps: ApprovalDeps): Route[] {
  const { holdReader } = deps;
  const following = { ...deps, eventLog: new EventLog(deps.db) };
  return [
    route({
      method: "GET",
      path: "/v1/approvals",
      summary: "List holds",
      roles: READERS,
      query: HoldQuery,
      answers: PageOf(Hold),
      handle: ({ caller, query }) => holdReader.list(caller, query),
    }),
    route({
      method: "GET",
      path: "/v1/approvals/progress",
      summary: "List only the status and votes of holds, for polling",
      roles: READERS,
      query: ProgressQuery,
      answers: PageOf(HoldProgress),
      handle: ({ caller, query }) => holdReader.progress(caller, query),
    }),
    route({
      method: "GET",
      path: "/v1/approvals/count",
      summary: "Count holds",
      roles: READERS,
      query: HoldCountQuery,
      answers: HoldCount,
      handle: ({ caller, query }) => countHolds(deps.db, caller, query),
    }),
    route({
      method: "GET",
      path: "/v1/approvals/events",
      summary: "Follow changes to holds",
      roles: READERS,
      headers: { "Last-Event-ID": "Resumes after that event. `0` starts at the oldest that is kept." },
      events: ApprovalEvent,
      handle: (context) => streamEvents(following, context),
    }),
    route({
      method: "GET",
      path: "/v1/approvals/:id",
      summary: "Read a hold, or wait for its decision",
      roles: READERS,
      query: WaitQuery,
      answers: Hold,
      async handle({ caller, id, query: { wait }, request, reply, confirmKey }) {
        if (wait > 0) beginWaiting(request);
        const deadline =
          wait > 0 ? { until: Date.now() + wait * 1000, signal: abortOnHangUp(reply).signal } : undefined;
        const hold = await holdReader.get(caller, id, deadline);
        await confirmKey();
        return hold;
      },
    }),
    route({
      method: "GET",
      path: "/v1/approvals/:id/context",
      summary: "Read a live hold's recent conversation, and where its values came from",
      roles: ["approver", "auditor"],
      query: ContextQuery,
      answers: HoldContext,
      handle: ({ caller, id, query }) =>
        readInTurn(deps.db, caller.tenant, Number.POSITIVE_INFINITY, () => readContext(deps, caller, id, query)),
    }),
    route({
      method: "POST",
      path: "/v1/approvals/:id/votes",
      summary: "Approve, edit or deny a hold",
      roles: ["approver"],
      body: VoteRequest,
      answers: Hold,
      handle({ caller, id, body }) {
        checkVoteRequest(body);
        const { arguments: text } = body;
        return text === undefined
          ? vote(deps, caller, id, body)
          : voteWithEdit(deps, caller, id, { ...body, arguments: text });
      },
    }),
    route({
      method: "POST",
      path: "/v1/approvals/:id/redeem",
      summary: "Release an approved call or its whole choice, once",
      roles: ["agent"],
      headers: IDEMPOTENCY_HEADER,
      body: RedeemRequest,
      answers: Redemption,
      handle: (context) => runPipeline(context, (exchange) => redeem(deps, exchange, context.id, context.body)),
    }),
  ];
}
