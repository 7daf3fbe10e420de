// Single sign-on and Slack. Their libraries are loaded only if the settings ask for them.

import type { Settings } from "../base/settings/settings.ts";
import type { OidcProvider } from "../identity/oidc.ts";
import type { ClickDeps, SlackClicks } from "../slack/clicks.ts";
import type { SlackPoster } from "../slack/poster.ts";
import type { RegisterCloser } from "./infrastructure.ts";

interface People {
  oidc: OidcProvider | undefined;
  slackClicks: SlackClicks | undefined;
  slackPoster: SlackPoster | undefined;
}

export async function openPeople(deps: ClickDeps & { settings: Settings }, own: RegisterCloser): Promise<People> {
  const { oidc, slack } = deps.settings;
  return {
    oidc: oidc && new (await import("../identity/oidc.ts")).OidcProvider(oidc),
    slackClicks: slack && own(new (await import("../slack/clicks.ts")).SlackClicks(deps, slack)),
    slackPoster: slack && own(new (await import("../slack/poster.ts")).SlackPoster(deps, slack)),
  };
}
