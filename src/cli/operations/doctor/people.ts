// Checks of the OpenID provider and the Slack app. Neither signs in or posts.

import { CALLBACK } from "../../../api/routes/sign-in.ts";
import { messageOf } from "../../../base/errors.ts";
import type { OidcSettings, SlackSettings } from "../../../base/settings/people.ts";
import type { Settings } from "../../../base/settings/settings.ts";
import { httpFix } from "./causes.ts";
import { failed, ok, type Result, warning } from "./finding.ts";

const SCOPES = ["chat:write", "users:read", "users:read.email"];

export async function checkOidc(oidc: OidcSettings, { public_url }: Settings): Promise<Result> {
  const { discover } = await import("../../../identity/oidc.ts");
  const { genericGrantRequest, randomPKCECodeVerifier } = await import("openid-client");
  const configuration = await discover(oidc).catch((error: Error) => error);
  if (configuration instanceof Error)
    return failed(
      configuration,
      httpFix(oidc.issuer, configuration, "Set oidc.issuer as the provider's discovery document has it."),
    );
  const redirect_uri = (public_url?.replace(/\/+$/, "") ?? "http://127.0.0.1:6381") + CALLBACK;
  // A provider checks the client before the code, so a code that it never gave tests the secret.
  const grant = { code: "countersign-doctor", code_verifier: randomPKCECodeVerifier(), redirect_uri };
  const refusal = await genericGrantRequest(configuration, "authorization_code", grant).catch((error) => error);
  if (refusal.error === "invalid_client" || refusal.status === 401) {
    return failed("The provider refuses the client.", "Correct oidc.client_id and oidc.client_secret.");
  }
  if (!configuration.serverMetadata().supportsPKCE()) {
    return warning("The provider does not say that it supports PKCE.", "Turn on PKCE with S256 for the client.");
  }
  return ok(`the provider answers; it must allow the redirect to ${public_url ? redirect_uri : CALLBACK}`);
}

export async function checkSlack(slack: SlackSettings, { public_url }: Settings): Promise<Result> {
  const { refusalOf, slackClient } = await import("../../../slack/client.ts");
  const client = slackClient(slack);
  const bot = await client.auth.test().catch((error: Error) => error);
  if (bot instanceof Error) {
    return failed(
      bot,
      refusalOf(bot)
        ? "Correct slack.bot_token."
        : httpFix(slack.api_url, bot, `Let the gateway reach ${slack.api_url}.`),
    );
  }
  if (bot.team_id !== slack.workspace) {
    return failed(`The token is of the workspace ${bot.team_id}.`, "Correct slack.workspace or slack.bot_token.");
  }
  const missing = SCOPES.filter((scope) => bot.response_metadata?.scopes?.includes(scope) === false);
  if (missing.length > 0) return failed(`The app lacks ${missing.join(", ")}.`, "Add the scopes and install it again.");
  for (const channel of new Set(Object.values(slack.channels))) {
    const why = await client.conversations.info({ channel }).then(
      (answer) => (answer.channel?.is_member ? undefined : "the app is not a member"),
      (error: unknown) => refusalOf(error) ?? messageOf(error),
    );
    if (why) return failed(`Channel ${channel}: ${why}.`, "Invite the app to the channel, or correct slack.channels.");
  }
  if (public_url?.startsWith("https:")) return ok("the token works, and the app is in each channel");
  return warning("Slack sends clicks only to an https address.", "Set public_url to one that Slack can reach.");
}
