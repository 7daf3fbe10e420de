// Slack's Web API on loopback, as its documents describe it: forms in, `ok` or `error` out, and its limits on blocks.

import { createHmac } from "node:crypto";
import { text as textOf } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { listen } from "../support/listen.ts";

export const WORKSPACE = "T0001";
const CHANNELS = ["C0FINANCE", "C0OTHER"];
const SCOPES = "chat:write,users:read,users:read.email,channels:read,groups:read";

/** Every object in the blocks, at any depth. */
export const partsOf = (value) =>
  typeof value === "object" && value !== null ? [value, ...Object.values(value).flatMap(partsOf)] : [];

const isValid = (blocks) =>
  blocks.length <= 50 &&
  partsOf(blocks).every(
    ({ text, value = "" }) =>
      (typeof text !== "string" || (text !== "" && text.length <= 3000)) && value.length <= 2000,
  );

export async function useSlack() {
  const slack = {
    settings: {
      bot_token: "xoxb-for-tests",
      signing_secret: "a signing secret for tests",
      workspace: WORKSPACE,
      channels: { finance: "C0FINANCE", absent: "C0ABSENT", "*": "C0OTHER" },
    },
    users: new Map(),
    messages: [],
    ephemeral: [],
    /** Answers in the API's place while it is set. */
    outage: undefined,
    /** Between doing what a call asks and answering it. */
    lagMs: 0,

    member(email, fields = {}) {
      const id = `U${slack.users.size}`;
      slack.users.set(id, { id, team_id: WORKSPACE, is_email_confirmed: true, profile: { email }, ...fields });
      return id;
    },

    /** Sends the gateway what Slack sends for a click on a button. */
    click({ url }, user, { channel, ts }, button, { age = 0, secret = slack.settings.signing_secret } = {}) {
      const payload = {
        type: "block_actions",
        team: { id: WORKSPACE },
        user: { id: user, team_id: slack.users.get(user).team_id },
        channel: { id: channel },
        container: { type: "message", channel_id: channel, message_ts: ts },
        actions: [{ ...button, block_id: "b1", action_ts: String(Date.now() / 1000) }],
      };
      const body = String(new URLSearchParams({ payload: JSON.stringify(payload) }));
      const timestamp = Math.floor(Date.now() / 1000) - age;
      const headers = {
        "content-type": "application/x-www-form-urlencoded",
        "x-slack-request-timestamp": String(timestamp),
        "x-slack-signature": `v0=${createHmac("sha256", secret).update(`v0:${timestamp}:${body}`).digest("hex")}`,
      };
      return fetch(`${url}/v1/slack/interactions`, { method: "POST", headers, body });
    },
  };

  const methods = {
    "auth.test": () => ({ team_id: WORKSPACE }),
    "conversations.info": ({ channel }) => ({ channel: { id: channel, is_member: CHANNELS.includes(channel) } }),
    "users.info": ({ user }) => (slack.users.has(user) ? { user: slack.users.get(user) } : { error: "user_not_found" }),
    "chat.postMessage"(message) {
      if (!CHANNELS.includes(message.channel)) return { error: "not_in_channel" };
      const ts = `1700000000.${String(slack.messages.length).padStart(6, "0")}`;
      slack.messages.push({ ...message, ts });
      return { channel: message.channel, ts };
    },
    "chat.update"(update) {
      const message = slack.messages.find(({ channel, ts }) => channel === update.channel && ts === update.ts);
      return message ? { ts: Object.assign(message, update).ts } : { error: "message_not_found" };
    },
    "chat.postEphemeral": (message) => ({ message_ts: String(slack.ephemeral.push(message)) }),
  };

  function answer({ url, headers }, fields) {
    if (headers.authorization !== `Bearer ${slack.settings.bot_token}`) return { error: "invalid_auth" };
    const blocks = JSON.parse(fields.blocks ?? "[]");
    if (!isValid(blocks)) return { error: "invalid_blocks" };
    return methods[url.slice("/api/".length)]?.({ ...fields, blocks }) ?? { error: "unknown_method" };
  }

  const server = await listen(async (request, response) => {
    const fields = Object.fromEntries(new URLSearchParams(await textOf(request)));
    if (slack.outage) return slack.outage(response);
    const result = answer(request, fields);
    if (slack.lagMs) await delay(slack.lagMs);
    response.writeHead(200, { "content-type": "application/json", "x-oauth-scopes": SCOPES });
    response.end(JSON.stringify({ ok: !result.error, ...result }));
  });
  slack.settings.api_url = `${server.url}/api/`;
  return slack;
}
