// The rules in use.

import { Closed, Nullable } from "../../base/json/shape.ts";
import { type Caller, DEFAULT_TENANT } from "../../identity/caller.ts";
import { type Shadow, ShadowReport } from "../../judge/shadow.ts";
import { type BundleSource, BundleStatus } from "../../policy/source.ts";
import { type Route, route } from "../route.ts";

const RuleStatus = Closed({
  ...BundleStatus.properties,
  shadow_report: Nullable(ShadowReport, {
    description: "It counts every tenant's calls, so only the default tenant gets it.",
  }),
});

export function ruleRoutes({ bundles, shadow }: { bundles: BundleSource; shadow: Shadow }): Route[] {
  const withReport = (status: BundleStatus, { tenant }: Caller): object => ({
    ...status,
    shadow_report: status.shadow && tenant === DEFAULT_TENANT ? shadow.report : null,
  });
  return [
    route({
      method: "GET",
      path: "/v1/rules",
      summary: "The bundles in use on this replica, and any that failed to load",
      roles: ["auditor"],
      answers: RuleStatus,
      handle: ({ caller }) => withReport(bundles.status(), caller),
    }),
    route({
      method: "POST",
      path: "/v1/rules/reload",
      summary: "Look for changed bundles now",
      roles: ["admin"],
      answers: RuleStatus,
      handle: async ({ caller }) => withReport(await bundles.reload(), caller),
    }),
  ];
}
