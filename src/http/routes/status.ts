// Health, the release, and the rules in use.

import { Type } from "@sinclair/typebox";
import { sql } from "drizzle-orm";
import { CountersignError } from "../../errors.ts";
import { Closed, Nullable } from "../../json/shape.ts";
import { type Shadow, ShadowReport } from "../../judge/shadow.ts";
import { type BundleSource, BundleStatus } from "../../policy/source.ts";
import type { Db } from "../../store/database.ts";
import { VERSION } from "../../version.ts";
import type { Readiness } from "../drain.ts";
import { type Route, route } from "../route.ts";

const Healthy = Closed({ status: Type.Literal("ok") });
const Release = Closed({ name: Type.String(), version: Type.String(), schema: Type.String() });
const RuleStatus = Closed({ ...BundleStatus.properties, shadow_report: Nullable(ShadowReport) });

interface Parts {
  db: Db;
  readiness: Readiness;
  bundles: BundleSource;
  shadow: Shadow;
}

export function statusRoutes({ db, readiness, bundles, shadow }: Parts): Route[] {
  const open = { method: "GET", roles: "open" } as const;
  const withReport = (status: BundleStatus): object => ({ ...status, shadow_report: status.shadow && shadow.report });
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
      path: "/v1/rules",
      summary: "The bundles in use on this replica, and any that failed to load",
      roles: ["auditor"],
      answers: RuleStatus,
      handle: () => withReport(bundles.status()),
    }),
    route({
      method: "POST",
      path: "/v1/rules/reload",
      summary: "Look for changed bundles now",
      roles: ["admin"],
      answers: RuleStatus,
      handle: async () => withReport(await bundles.reload()),
    }),
  ];
}
