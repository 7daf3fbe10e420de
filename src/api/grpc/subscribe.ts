// The handlers of SubscribeService.

import { setImmediate } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type * as grpc from "@grpc/grpc-js";
import { invalidRequest } from "../../base/errors.ts";
import { Closed, Name, shapeReader } from "../../base/json/shape.ts";
import type { Log } from "../../base/log.ts";
import type { Settings } from "../../base/settings/settings.ts";
import type { Authenticator } from "../../identity/authenticator.ts";
import { anonymous, type Caller } from "../../identity/caller.ts";
import { type Collections, ensureDefaultCollection } from "../../identity/collections.ts";
import type { Freezes } from "../../identity/freezes.ts";
import type { Sink } from "../../memory/subscribe/push-queue.ts";
import type { Subscription } from "../../memory/subscribe/subscription.ts";
import type { Subscriptions } from "../../memory/subscribe/subscriptions.ts";
import type { Db } from "../../store/database.ts";
import { admit } from "../access.ts";
import { MEMORY_ACCESS } from "../routes/memory-scope.ts";
import {
  openingFields,
  pushMessage,
  readOpening,
  type StreamRequest,
  statusOf,
  type UnaryRequest,
} from "./messages.ts";

export interface GrpcDeps {
  settings: Settings;
  db: Db;
  authenticator: Authenticator;
  freezes: Freezes;
  collections: Collections;
  subscriptions: Subscriptions;
  log: Log;
}

type Stream = grpc.ServerDuplexStream<StreamRequest, object>;
type Unary = grpc.ServerUnaryCall<UnaryRequest, object>;

const tenants = shapeReader(Closed({ tenant_id: Name() }));

const callerOf = (deps: GrpcDeps, { metadata }: Stream | Unary): Promise<Caller> =>
  admit(deps, MEMORY_ACCESS, metadata.get("authorization")[0]?.toString());

/** A key's tenant wins. */
const inTenant = (caller: Caller, tenant_id: string | undefined): Caller =>
  caller.key_id === "" && tenant_id ? anonymous(tenants.parse({ tenant_id }).tenant_id) : caller;

/** The library reports every end of a call as a cancellation, also once its status has been sent. */
const endOf = (call: Stream | Unary): Promise<void> => new Promise((resolve) => call.once("cancelled", resolve));

/** The stream's own iterator destroys it at an error, and with it the status that is still to be sent. */
async function* requestsOf(call: Stream): AsyncIterable<StreamRequest> {
  let wake = (): void => {};
  for (const event of ["readable", "end", "close"]) call.on(event, () => wake());
  while (call.readable) {
    const request = call.read();
    if (request) yield request;
    else
      await new Promise<void>((resolve) => {
        wake = resolve;
      });
  }
}

function sinkOf(deps: GrpcDeps, call: Stream, gone: Promise<void>, acknowledges: () => boolean): Sink {
  let subscription_id = 0;
  return {
    open(id) {
      subscription_id = id;
      call.write({ subscription_id });
    },
    write: (push) => (call.write(pushMessage(push)) ? undefined : new Promise((go) => call.once("drain", go))),
    end(error) {
      if (error) return void call.emit("error", statusOf(deps, error));
      if (acknowledges()) call.write({ subscription_id, closed: true });
      call.end();
    },
    gone,
  };
}

async function open(deps: GrpcDeps, caller: Caller, first: StreamRequest, sink: Sink): Promise<Subscription> {
  const { entity_id, agent_id, collection_id, tenant_id, ...filters } = readOpening(first);
  const owner = inTenant(caller, tenant_id);
  const { tenant } = owner;
  // A tenant is otherwise made with its first key.
  if (owner !== caller) await ensureDefaultCollection(deps.db, tenant);
  const { id } = await deps.collections.get(tenant, collection_id);
  const scope = { tenant, collection_id: id, user_id: entity_id ?? null, agent_id: agent_id ?? null };
  return deps.subscriptions.subscribe(owner, scope, filters, sink);
}

/** Ignoring a new `entity_id` would go on pushing the last end user's memories. */
function refuseChanges(first: StreamRequest, later: StreamRequest): void {
  const opened = openingFields(first);
  const changed = Object.entries(openingFields(later)).filter(
    ([name, value]) => value !== 0 && !isDeepStrictEqual(value, opened[name]),
  );
  const message = "can be set only in the first request; open another subscription";
  if (changed.length > 0) throw invalidRequest(changed.map(([name]) => ({ pointer: `/${name}`, message })));
}

async function subscribe(deps: GrpcDeps, call: Stream): Promise<void> {
  let closing = false;
  const sink = sinkOf(deps, call, endOf(call), () => closing);
  let opened: { first: StreamRequest; subscription: Subscription } | undefined;
  try {
    const caller = await callerOf(deps, call);
    // The next request is read only once this one is matched, which holds back a client that sends too fast.
    for await (const request of requestsOf(call)) {
      if (opened) refuseChanges(opened.first, request);
      opened ??= { first: { ...request, text: "" }, subscription: await open(deps, caller, request, sink) };
      const { subscription } = opened;
      if (!subscription.isOpen) return;
      if (request.text) await subscription.feed(request.text);
      closing = request.close === true;
      if (closing) return subscription.close();
    }
    if (!opened) throw invalidRequest([{ pointer: "", message: "Send one request, which may be empty." }]);
  } catch (thrown) {
    if (call.cancelled || call.destroyed) return;
    if (opened) opened.subscription.fail(thrown);
    else call.emit("error", statusOf(deps, thrown));
  }
}

function unary(deps: GrpcDeps, act: (caller: Caller, id: string, call: Unary) => Promise<void>) {
  return async (call: Unary, reply: grpc.sendUnaryData<object>): Promise<void> => {
    const { subscription_id = "0", tenant_id } = call.request;
    try {
      await act(inTenant(await callerOf(deps, call), tenant_id), subscription_id, call);
      reply(null, {});
    } catch (thrown) {
      reply(statusOf(deps, thrown));
    }
  };
}

/** Node writes a stream's trailers in the turn after it is given them. */
async function replied(call: Unary): Promise<void> {
  if (!call.cancelled) await endOf(call);
  await setImmediate();
}

export function subscribeService(deps: GrpcDeps): grpc.UntypedServiceImplementation {
  const { subscriptions } = deps;
  return {
    Subscribe: (call: Stream) => void subscribe(deps, call),
    Feed: unary(deps, (caller, id, call) => subscriptions.feed(caller, id, call.request.text ?? "", replied(call))),
    CloseSubscription: unary(deps, (caller, id) => subscriptions.unsubscribe(caller, id)),
  };
}
