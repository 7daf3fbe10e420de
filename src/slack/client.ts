// Slack's own client, set to fail at once: the outbox does the retrying, across replicas and restarts.

import { type Logger, LogLevel, WebClient } from "@slack/web-api";
import { outboundFetch } from "../base/http/proxy.ts";
import type { SlackSettings } from "../base/settings/people.ts";

const TIMEOUT_MS = 10_000;

const nothing = (): void => {};
/** Its own would write to the terminal, outside the gateway's log. */
const SILENT: Logger = {
  debug: nothing,
  info: nothing,
  warn: nothing,
  error: nothing,
  setLevel: nothing,
  setName: nothing,
  getLevel: () => LogLevel.ERROR,
};

/** `closing` ends the calls in flight. */
export function slackClient({ bot_token, api_url }: SlackSettings, closing?: AbortSignal): WebClient {
  return new WebClient(bot_token, {
    slackApiUrl: api_url,
    logger: SILENT,
    retryConfig: { retries: 0 },
    rejectRateLimitedCalls: true,
    async fetch(url, init) {
      // Not AbortSignal.any, which on Node 20 keeps something of each call for as long as `closing` lives.
      const call = new AbortController();
      closing?.throwIfAborted();
      const abort = (): void => call.abort(new Error("Slack did not answer in time"));
      const timer = setTimeout(abort, TIMEOUT_MS);
      closing?.addEventListener("abort", abort);
      try {
        const response = await outboundFetch(url, { ...init, signal: call.signal });
        return new Response(await response.arrayBuffer(), response);
      } finally {
        clearTimeout(timer);
        closing?.removeEventListener("abort", abort);
      }
    },
  });
}

/** Slack's word for why it refused a call, such as `not_in_channel`. */
export const refusalOf = (thrown: unknown): string | undefined => (thrown as { data?: { error?: string } }).data?.error;
