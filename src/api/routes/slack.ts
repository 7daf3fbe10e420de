// Where Slack sends clicks.

import { CountersignError } from "../../base/errors.ts";
import { Closed } from "../../base/json/shape.ts";
import type { SlackClicks } from "../../slack/clicks.ts";
import { headerOf } from "../context.ts";
import { readOpenBody } from "../open-body.ts";
import { type Route, route } from "../route.ts";

/** A click comes with a copy of its message, escaped twice. */
const MAX_BODY_BYTES = 262_144;

export function slackRoutes({ slackClicks }: { slackClicks: SlackClicks | undefined }): Route[] {
  return [
    route({
      method: "POST",
      path: "/v1/slack/interactions",
      summary: "Take a click from Slack, as a signed form",
      roles: "open",
      headers: { "X-Slack-Request-Timestamp": "When Slack sent it.", "X-Slack-Signature": "Slack's signature." },
      answers: Closed({}),
      async handle({ request }) {
        if (!slackClicks) throw new CountersignError("not_found", "This gateway has no Slack app (the setting slack).");
        await slackClicks.receive({
          timestamp: headerOf(request, "x-slack-request-timestamp"),
          signature: headerOf(request, "x-slack-signature"),
          readBody: () => readOpenBody(request, MAX_BODY_BYTES),
        });
        return {};
      },
    }),
  ];
}
