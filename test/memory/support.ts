// Shared by the memory tests: an end user of a gateway, and a scripted extraction model.

import { randomUUID } from "node:crypto";
import { expect, vi } from "vitest";
import { textReply } from "../../src/testing/script.ts";

export const turnOf = ({ body }) => body.messages.at(-1).content;
export const fact = (content, profile_key = null, replaces = []) => ({ content, profile_key, replaces });
export const factsReply = (...facts) => textReply(JSON.stringify({ facts }));
export const eventually = (check, timeout = 15_000) => vi.waitFor(check, { timeout, interval: 20 });

/** Chat requests get `chat`, and extraction requests whatever `extract` makes of the user's turn. */
export function script(model, extract, chat = () => "Noted.") {
  model.respond = chat;
  model.extract = (request) => extract(turnOf(request), request);
}

/** Reads "my colour is X" as a profile fact. */
export const colourOf = (turn) => factsReply(fact(`Favourite colour is ${turn.split(" ").at(-1)}`, "favourite_colour"));

/** A new end user, so that tests can share a gateway. */
export function endUser(gateway, fields = {}, client = gateway.agent) {
  const scope = { user_id: `user-${randomUUID()}`, ...fields };
  const query = new URLSearchParams(Object.entries(scope).filter(([, value]) => value !== undefined)).toString();
  const ok = async (sending, status = 200) => {
    const answer = await sending;
    expect(answer.status, answer.text).toBe(status);
    return answer.body;
  };
  const chat = (content, more = {}, options = {}) =>
    ok(client.chat({ ...scope, messages: [{ role: "user", content }], ...more }, options));
  const job = async (reply) => ok(client.get(reply.memory_context.memory_learning.poll_url));
  return {
    scope,
    query,
    chat,
    job,
    remember: async (content, more = {}) =>
      (await ok(client.post("/v1/memories", { content, ...scope, ...more }), 201)).id,
    search: (text, more = {}) => ok(client.post("/v1/search", { query: text, ...scope, ...more })),
    contents: async () => (await ok(client.get(`/v1/memories?${query}`))).items.map(({ content }) => content),
    profile: async () => (await ok(client.get(`/v1/profile/facts?${query}`))).facts.map(({ content }) => content),
    /** A chat that learns nothing, with what the model was sent. */
    async ask(content, more = {}) {
      const reply = await chat(content, { ...more, features: { learning: false, ...more.features } });
      const { messages } = gateway.model.requests.at(-1).body;
      return {
        reply,
        context: reply.memory_context,
        messages,
        prompt: messages.map((each) => each.content).join("\n"),
      };
    },
    finished: (reply) =>
      eventually(async () => {
        const found = await job(reply);
        expect(found.status).toMatch(/completed|failed|cancelled/);
        return found;
      }),
  };
}

/** A promise that a test settles. */
export function gate() {
  let open: () => void;
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
