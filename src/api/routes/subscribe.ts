// Subscribe over server-sent events: open, feed and close.

import { Type } from "@sinclair/typebox";
import { errorBody } from "../../base/error-body.ts";
import { Closed } from "../../base/json/shape.ts";
import { jsonEvent } from "../../base/sse.ts";
import type { Collections } from "../../identity/collections.ts";
import type { Sink } from "../../memory/subscribe/push-queue.ts";
import { FeedRequest, Opened, Push, SubscribeRequest } from "../../memory/subscribe/shapes.ts";
import type { Subscriptions } from "../../memory/subscribe/subscriptions.ts";
import { eventsOf } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";
import { MEMORY_ACCESS, memoryScopeOf, SCOPED } from "./memory-scope.ts";

interface Deps {
  collections: Collections;
  subscriptions: Subscriptions;
}

function sinkOf({ request, reply }: Context): Sink {
  const events = eventsOf(reply);
  const { raw } = reply;
  return {
    open: (subscription_id) => void events.write(jsonEvent({ subscription_id })),
    write: (push) => events.write(jsonEvent(push)),
    end: (error) => events.end(error && jsonEvent(errorBody(error, request.id))),
    destroy: () => raw.destroy(),
    gone: new Promise((resolve) => (raw.destroyed ? resolve() : raw.once("close", resolve))),
  };
}

export function subscribeRoutes({ collections, subscriptions }: Deps): Route[] {
  return [
    route({
      method: "POST",
      path: "/v1/subscribe",
      summary: "Open a stream of the memories that match what is fed",
      ...SCOPED,
      body: SubscribeRequest,
      events: Type.Union([Opened, Push]),
      async handle(context) {
        const scope = await memoryScopeOf(collections, context, context.body);
        await subscriptions.subscribe(context.caller, scope, context.body, sinkOf(context));
      },
    }),
    route({
      method: "POST",
      path: "/v1/subscribe/:id/feed",
      summary: "Feed text to a subscription",
      ...MEMORY_ACCESS,
      body: FeedRequest,
      answers: Closed({}),
      handle: ({ caller, id, body }) => subscriptions.feed(caller, id, body.text).then(() => ({})),
    }),
    route({
      method: "DELETE",
      path: "/v1/subscribe/:id",
      summary: "Close a subscription",
      ...MEMORY_ACCESS,
      answers: Closed({}),
      handle: ({ caller, id }) => subscriptions.unsubscribe(caller, id).then(() => ({})),
    }),
  ];
}
