// The rules in use.

import { Closed, Nullable } from "../../base/json/shape.ts";
import { type ProfileSource, ProfileStatus } from "../../contract/profile-source.ts";
import { type Caller, DEFAULT_TENANT } from "../../identity/caller.ts";
import { type Shadow, ShadowReport } from "../../judge/shadow.ts";
import { type BundleSource, BundleStatus } from "../../policy/source.ts";
import { type Route, route } from "../route.ts";

const RuleStatus = Closed({
  ...BundleStatus.properties,
  shadow_report: Nullable(ShadowReport, {
    description: "It counts every tenant's calls, so only the default tenant gets it.",
  }),
  profiles: Nullable(ProfileStatus, { description: "They serve every tenant, so only the default tenant gets them." }),
});

export function ruleRoutes({
  bundles,
  shadow,
  profiles,
}: {
  bundles: BundleSource;
  shadow: Shadow;
  profiles: ProfileSource;
}): Route[] {
  const withReport = (status: BundleStatus, { tenant }: Caller): object => ({
    ...status,
    shadow_report: status.shadow && tenant === DEFAULT_TENANT ? shadow.report : null,
    profiles: tenant === DEFAULT_TENANT ? profiles.status() : null,
  });
  return [
    route({
      method: "GET",
      path: "/v1/rules",
      summary: "The bundles and profiles in use on this replica, and any that failed to load",
      roles: ["auditor"],
      answers: RuleStatus,
      handle: ({ caller }) => withReport(bundles.status(), caller),
    }),
    route({
      method: "POST",
      path: "/v1/rules/reload",
      summary: "Look for changed bundles and profiles now",
      roles: ["admin"],
      answers: RuleStatus,
      async handle({ caller }) {
        // First, since a changed profile may need the changed bundle.
        await bundles.reload();
        await profiles.reload();
        return withReport(bundles.status(), caller);
      },
    }),
  ];
}
