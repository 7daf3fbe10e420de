// Health, the release and metrics.

import { type Static, Type } from "@sinclair/typebox";
import { sql } from "drizzle-orm";
import { CountersignError } from "../../base/errors.ts";
import { Closed, Timestamp } from "../../base/json/shape.ts";
import { VERSION } from "../../base/package.ts";
import type { Clock } from "../../store/clock.ts";
import type { Db } from "../../store/database.ts";
import { type Route, route } from "../route.ts";
import type { ScrapeDeps } from "../scrape.ts";
import type { Readiness } from "../shutdown.ts";

const Healthy = Closed({ status: Type.Literal("ok") });
const Release = Closed({ name: Type.String(), version: Type.String(), schema: Type.String() });

const Clocks = Closed({
  gateway: Timestamp({ description: "It dates receipts." }),
  database: Timestamp({ description: "Holds expire by it." }),
});
export type Clocks = Static<typeof Clocks>;

export function statusRoutes({ db, clock, readiness }: { db: Db; clock: Clock; readiness: Readiness }): Route[] {
  const open = { method: "GET", roles: "open" } as const;
  return [
    route({
      ...open,
      path: "/v1/health/live",
      summary: "Whether the process answers",
      answers: Healthy,
      handle: () => ({ status: "ok" }),
    }),
    route({
      ...open,
      path: "/v1/health/ready",
      summary: "Whether it should get requests: the database answers, and it is not shutting down",
      answers: Healthy,
      handle: async () => {
        if (!readiness.ready) throw new CountersignError("overloaded", "The gateway is shutting down.");
        await db.execute(sql`select 1`);
        return { status: "ok" };
      },
    }),
    route({
      ...open,
      path: "/v1/release",
      summary: "The version, and where its schema is",
      answers: Release,
      handle: () => ({ name: "countersign", version: VERSION, schema: "/openapi.json" }),
    }),
    route({
      method: "GET",
      path: "/v1/clock",
      summary: "The time, for a client that cannot trust its own",
      roles: ["approver", "auditor"],
      answers: Clocks,
      handle: () => ({ gateway: new Date().toISOString(), database: clock.now().toISOString() }),
    }),
  ];
}

export function metricRoutes(deps: ScrapeDeps): Route[] {
  return [
    route({
      method: "GET",
      path: "/metrics",
      summary: "Prometheus metrics: of the whole replica for the default tenant, and of its own calls for any other",
      roles: ["auditor"],
      outlastsStore: true,
      media: { type: "text/plain" },
      handle: async ({ caller, reply }) => {
        const { scrape } = await import("../scrape.ts");
        const text = await scrape(deps, caller.tenant);
        reply.type(deps.meters.registry.contentType).send(text);
      },
    }),
  ];
}
