// The path of a call to an MCP server:
//
//   read the session's history → judge, commit and wait for approval → forward once → record the result

import { CountersignError, messageOf } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { JsonObject } from "../../base/json/value.ts";
import type { CallToForward, ForwardVerdict } from "../../base/protocol.ts";
import { usesGuard } from "../../base/settings/profiles.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { bindingFor, governanceOf } from "../../contract/governance.ts";
import type { Caller } from "../../identity/caller.ts";
import { observingProfile, profileOf } from "../../identity/caller.ts";
import type { Freezes } from "../../identity/freezes.ts";
import type { Observation } from "../../judge/observer.ts";
import type { BundleSource } from "../../policy/source.ts";
import type { Ledger } from "../../receipts/ledger.ts";
import { type Clock, secondsAfter } from "../../store/clock.ts";
import type { Db } from "../../store/database.ts";
import { isRepeatedKey } from "../../store/failure.ts";
import type { Row } from "../../store/insert.ts";
import type { ServerCall } from "./call.ts";
import type { CallLog, CallResult, Forward } from "./call-log.ts";
import { CALL_PREFIX, type HistoryScope, historyScope, type SessionHistory, UNREAD } from "./history.ts";
import type { RpcAnswer } from "./messages.ts";
import { mcp, rpcErrorOf } from "./protocol.ts";
import { allowRepeat, REPEAT_SECONDS, type Repeat, spendRepeat } from "./repeats.ts";
import { contentOf, needsInput, statusOf, withEditNotice, withheldAnswer, withReceipt } from "./results.ts";
import { ServerFailure } from "./transport.ts";

const PROGRESS_MS = 5000;
/** For a call that loses its place in the session to another call, and is judged again. */
const MAX_ATTEMPTS = 20;
const FACTS_OF_HISTORY = ["history", "history_gap", "origins", "sources"] as const;

export interface ForwardingDeps {
  settings: Settings;
  clock: Clock;
  ledger: Ledger;
  bundles: BundleSource;
  freezes: Freezes;
  callLog: CallLog;
}

/** What a call needs of the HTTP request that brought it. */
export interface CallContext {
  caller: Caller;
  requestId: string;
  /** From `X-Session-Id`. */
  sessionName: string | undefined;
  /** Aborted when the client hangs up, and by `abort`. */
  hangUp: AbortSignal;
  confirmKey(): Promise<void>;
  /** Set if the key's profile observes. */
  observation: Observation | undefined;
  govern(call: CallToForward<Row, Db>): Promise<ForwardVerdict>;
}

interface CallAttempt {
  context: CallContext;
  call: ServerCall;
  scope: HistoryScope;
}

/** Leave to forward a call once. It is in the store before it is used. */
type Permit = Forward & Pick<Repeat, "note"> & Partial<Repeat>;

export function checkListed({ profiles }: Settings, { profile }: Caller, server: string): void {
  if (profileOf(profiles, profile)?.mcp_servers?.includes(server)) return;
  throw new CountersignError("forbidden", `This needs a key whose profile lists "${server}" in mcp_servers.`);
}

function readsHistory({ bundles, settings }: ForwardingDeps, { caller }: CallContext): boolean {
  const governance = governanceOf(profileOf(settings.profiles, caller.profile), undefined);
  const [{ facts }, shadow] = [bundles.of(governance), bundles.shadow];
  if (FACTS_OF_HISTORY.some((fact) => facts.has(fact) || shadow?.facts.has(fact))) return true;
  return governance.mode === "observe" || usesGuard(governance);
}

/** `committed` is called when the call is in the history, or held. */
async function judgeOnce(
  { settings, callLog }: ForwardingDeps,
  { context, call, scope }: CallAttempt,
  { transcript, position }: SessionHistory,
  { waits = true, committed }: { waits?: boolean; committed?: () => void } = {},
): Promise<Permit | RpcAnswer> {
  const { sessionName } = context;
  let progress: NodeJS.Timeout | undefined;
  let permit: Permit | undefined;
  const governing = context.govern({
    protocol: mcp,
    call: call.call,
    tool: call.offered,
    transcript,
    session_id: sessionName,
    // An approval stays within the client's session, and one that is named outlives a connection.
    identifiers: { session: sessionName ? ["named", sessionName] : ["mcp", call.session.id ?? null] },
    answerWithinSeconds: waits ? settings.mcp.max_wait_seconds : 0,
    checkCancelled: call.checkCancelled,
    rowsIfLeaving(note, edit) {
      const edited = (edit?.native.params as { arguments: JsonObject } | undefined)?.arguments;
      permit = { id: newId(CALL_PREFIX), scope, receipt_id: note.receipt_id, note, edited };
      // If another call has taken this position meanwhile, the commit or the release is undone.
      return [callLog.row(permit, edit ?? call.call, position)];
    },
    committed() {
      committed?.();
      if (!permit) progress = setInterval(() => call.reportWaiting(), PROGRESS_MS);
    },
  });
  const { note, notice } = await governing.finally(() => clearInterval(progress));
  return notice === undefined ? (permit as Permit) : withheldAnswer(call.method, !call.session.id, notice, note);
}

/** Where rules read the history, a session's calls are judged one after another, so that each sees the last. */
async function judge(deps: ForwardingDeps, attempt: CallAttempt): Promise<Permit | RpcAnswer> {
  if (!readsHistory(deps, attempt.context)) return judgeOnce(deps, attempt, UNREAD);
  let wasHeld = false;
  for (let count = 1; ; count++) {
    const endTurn = await deps.callLog.takeTurn(attempt.scope);
    const committed = (): void => {
      wasHeld = true;
      endTurn();
    };
    try {
      attempt.context.hangUp.throwIfAborted();
      const history = await deps.callLog.history(attempt.scope);
      // A call whose release was undone has its approval, so it keeps its turn until it is released.
      return await judgeOnce(deps, attempt, history, wasHeld ? { waits: false } : { committed });
    } catch (error) {
      if (!isRepeatedKey(error) || count === MAX_ATTEMPTS) throw error;
    } finally {
      endTurn();
    }
  }
}

/** What a repeat must share with its call for the same verdict to cover it. */
function basisOf({ settings, bundles }: ForwardingDeps, { context: { caller }, call, scope }: CallAttempt): unknown {
  const { name, native } = call.call;
  const governance = governanceOf(profileOf(settings.profiles, caller.profile), undefined);
  const { binding } = bindingFor(governance, name);
  return [scope.session, caller.key_id, native, call.tool?.digest ?? null, binding, bundles.of(governance).digest];
}

function admitRepeat(deps: ForwardingDeps, attempt: CallAttempt, token: string): Promise<Permit> {
  return deps.ledger.transactIn(`repeats ${attempt.context.caller.tenant}`, async (tx, writes) => {
    const repeat = await spendRepeat(tx, token, basisOf(deps, attempt));
    const permit = { ...repeat, id: newId(CALL_PREFIX), scope: attempt.scope, receipt_id: repeat.note.receipt_id };
    writes.rows.push(deps.callLog.row(permit));
    return permit;
  });
}

/** Never rejects, since whatever happens is recorded. */
async function send(
  deps: ForwardingDeps,
  attempt: CallAttempt,
  permit: Partial<Permit> & { unjudged?: boolean },
): Promise<CallResult & { answer: RpcAnswer }> {
  const { context, call } = attempt;
  let sent = false;
  try {
    const connection = await call.reconnect();
    await Promise.all([context.confirmKey(), deps.freezes.confirm(context.caller, () => [call.call.name])]);
    // The profile may have changed while the call waited.
    checkListed(deps.settings, context.caller, call.session.server.name);
    if (permit.unjudged && !observingProfile(deps.settings.profiles, context.caller.profile)) {
      throw new CountersignError("invalid_state", "The call was not judged, and its profile no longer observes.");
    }
    call.signal.throwIfAborted();
    sent = true;
    const answer = await call.forward(connection, permit.requestState, permit.edited);
    const { note } = permit;
    if (call.session.id || !note || !needsInput(answer))
      return { answer, status: statusOf(answer), content: contentOf(answer) };
    const expires_at = permit.expires_at ?? secondsAfter(deps.clock.now(), REPEAT_SECONDS);
    const repeat = { note, edited: permit.edited, requestState: answer.result.requestState, expires_at };
    const { token, row } = allowRepeat(basisOf(deps, attempt), repeat);
    return {
      answer: { result: { ...answer.result, requestState: token } },
      status: "returned",
      content: {},
      rows: [row],
    };
  } catch (error) {
    const unknown = sent && !(error instanceof ServerFailure && error.refused);
    const ending = unknown ? "The call may have run; check before repeating it." : "The call did not run.";
    const code = error instanceof CountersignError ? error.code : "mcp_server_failed";
    const failure = new CountersignError(code, `${messageOf(error)} ${ending}`);
    const answer = { error: rpcErrorOf(failure, context.requestId) };
    return { answer, status: unknown ? "unknown" : "failed", content: {} };
  }
}

/** The call goes to its server whether or not it could be judged, and a repeat carries the server's own state. */
async function forwardObserved(
  deps: ForwardingDeps,
  attempt: CallAttempt,
  observation: Observation,
): Promise<RpcAnswer> {
  const permit = await observation.attempt(() => judge(deps, attempt));
  if (permit && !("scope" in permit)) return permit;
  if (!permit) attempt.context.hangUp.throwIfAborted();
  // The profile may have begun to enforce meanwhile, and an approver may have edited the call.
  const { requestState } = attempt.call;
  const sending = send(deps, attempt, { requestState, edited: permit?.edited, unjudged: !permit });
  const recorded = permit && deps.callLog.record(permit, sending, { awaited: true });
  const { answer } = await sending;
  await observation.unlessAway(
    async () => void (await recorded),
    () => {},
  );
  return answer;
}

export async function forwardCall(deps: ForwardingDeps, context: CallContext, call: ServerCall): Promise<RpcAnswer> {
  const { caller, sessionName } = context;
  const attempt = { context, call, scope: historyScope(caller.tenant, caller.principal, sessionName) };
  // The server may have taken long to start.
  await context.confirmKey();
  context.hangUp.throwIfAborted();
  if (context.observation) return forwardObserved(deps, attempt, context.observation);
  const token = call.requestState;
  const permit = await (token === undefined ? judge(deps, attempt) : admitRepeat(deps, attempt, token));
  if (!("scope" in permit)) return permit;

  // The result is committed after the answer, unless the client's next request depends on it.
  const awaited = readsHistory(deps, context);
  const sending = send(deps, attempt, permit);
  const recorded = deps.callLog.record(permit, sending, { awaited });
  const { answer, content, rows } = await sending;
  // Otherwise the client could use a text of which the rules, on another replica or after a crash, know nothing.
  if ((rows || awaited) && !(await recorded) && content.text !== undefined) {
    const message =
      "The call ran, but its result is withheld, since the database did not take it and the rules need it.";
    return { error: rpcErrorOf(new CountersignError("store_unavailable", message), context.requestId) };
  }
  return withReceipt(permit.edited ? withEditNotice(answer, permit.edited) : answer, permit.note);
}
