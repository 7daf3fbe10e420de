import { type Static, Type } from "@sinclair/typebox";
import { Closed } from "../json/shape.ts";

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
