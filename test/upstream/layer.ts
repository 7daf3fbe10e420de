// The upstream layer before a scripted model, with no gateway around it.

import { afterAll } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { chat } from "../../src/protocols/chat/protocol.ts";
import { startModel } from "../../src/testing/model.ts";
import { relay } from "../../src/upstream/relay.ts";
import { Upstream } from "../../src/upstream/upstream.ts";

export async function startLayer(limits = {}) {
  const model = await startModel();
  const settings = parseSettings({ upstreams: { default: { url: model.url, key: "sk-upstream-secret" } }, limits });
  const upstream = new Upstream({ settings, log: createLog("silent") });
  afterAll(() => Promise.all([upstream.close(), model.close()]));

  const ask = (method, fields, reply, signal = new AbortController().signal) => {
    const body = { model: "m", messages: [], ...fields };
    model.reply(reply);
    const call = { protocol: chat, needs: () => chat.needs(body), bodyFor: () => JSON.stringify(body), signal };
    return upstream[method](upstream.plan("m"), call);
  };
  const complete = (reply) => ask("complete", {}, reply);
  const open = (reply, signal) =>
    ask("stream", { stream: true, stream_options: { include_usage: true } }, reply, signal);
  const stream = async (reply, options = {}) => relayed(await open(reply), options);
  return { model, upstream, complete, open, stream };
}

export async function relayed(source, options) {
  let live = "";
  const write = (text) => {
    live += text;
  };
  const ending = await relay(source, { governed: true, write, ...options });
  return { live, ...ending, choice: ending.answer.value.choices[0] };
}

/** The data of each event, parsed. */
export function eventsIn(text) {
  return [...text.matchAll(/^data: ([^\n]*)/gm)].map(([, data]) => (data === "[DONE]" ? data : JSON.parse(data)));
}

export function contentIn(text, index = 0) {
  const choices = eventsIn(text).flatMap((chunk) => chunk.choices ?? []);
  return choices.map((choice) => (choice.index === index && choice.delta?.content) || "").join("");
}
