// The settings of rate limits, graceful shutdown and webhooks.

import { type Static, Type } from "@sinclair/typebox";
import { Closed, Name } from "../json/shape.ts";

export const RateLimit = Closed(
  {
    requests: Type.Integer({ minimum: 1, description: "Requests that one key may make in a window." }),
    seconds: Type.Integer({ minimum: 1, maximum: 86_400, default: 60, description: "Length of the window." }),
  },
  { description: "Shared by replicas through Redis. Default: no limit." },
);
export type RateLimit = Static<typeof RateLimit>;

export const ShutdownSettings = Closed(
  {
    delay_seconds: Type.Number({
      minimum: 0,
      maximum: 3600,
      default: 0,
      description: "How long requests are still taken once readiness fails, so that a load balancer can notice.",
    }),
    drain_seconds: Type.Number({
      minimum: 0,
      maximum: 86_400,
      default: 25,
      description: "How long requests and streams in flight then have to finish.",
    }),
  },
  { default: {} },
);
export type ShutdownSettings = Static<typeof ShutdownSettings>;

export const Webhook = Closed({
  url: Type.String({ pattern: "^https?://", expected: "an http or https URL", description: "The receiver." }),
  secret: Type.String({
    pattern: "^whsec_[A-Za-z0-9+/]+=*$",
    expected: "whsec_ and base64, as from: echo whsec_$(openssl rand -base64 32)",
    description: "The Standard Webhooks signing secret.",
  }),
  tenant: Name({ default: "default", description: "The tenant whose events it gets." }),
  receipts: Type.Optional(Type.Boolean({ description: "It also gets every receipt, with the call's arguments." })),
});
export type Webhook = Static<typeof Webhook>;
