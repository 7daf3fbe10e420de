// A subscriber on each transport, with one face, so that one suite runs on both.

import { randomUUID } from "node:crypto";
import { credentials, loadPackageDefinition, Metadata } from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { createParser } from "eventsource-parser";
import { expect, onTestFinished, vi } from "vitest";
import { packagePath } from "../../../src/base/package.ts";

const proto = loadSync(packagePath("schemas/subscribe.proto"), { keepCase: true, longs: Number, enums: String });
const { SubscribeService } = loadPackageDefinition(proto).hebbs.v1;

export const SEED = "The customer asked about dark mode preferences.";
export const DARK = "User prefers dark mode";
export const SEATS = "User prefers window seats";

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });
export const contents = (pushes) => pushes.map(({ memory }) => memory.content);

/** A new end user with these memories, each a text or a body. */
export async function entityWith(agent, ...memories) {
  const entity_id = randomUUID();
  const bodies = memories.map((memory) => (typeof memory === "string" ? { content: memory } : memory));
  for (let at = 0; at < bodies.length; at += 1000) {
    const { status, text } = await agent.post("/v1/memories/batch", {
      entity_id,
      memories: bodies.slice(at, at + 1000),
    });
    expect(status, text).toBe(201);
  }
  return entity_id;
}

export function grpcClient({ grpcAddress }, { key }, security = credentials.createInsecure()) {
  const options = { "grpc.use_local_subchannel_pool": 1, "grpc.enable_http_proxy": 0 };
  const client = new SubscribeService(grpcAddress, security, options);
  onTestFinished(() => client.close());
  const metadata = new Metadata();
  if (key) metadata.set("authorization", `Bearer ${key}`);
  const unary = (method) => (request) =>
    new Promise((resolve) => client[method](request, metadata, (error) => resolve(error ? codeOf(error) : "ok")));
  return { stream: () => client.Subscribe(metadata), feed: unary("Feed"), close: unary("CloseSubscription") };
}

const codeOf = (error) => error.metadata.get("countersign-code")[0] ?? error.message;
const outcomeOf = ({ status, body }) => (status === 200 ? "ok" : body.error.code);

/** `ended` gives "ok" or the error's code. With no `id`, the subscription was refused. */
function subscriber(messages, ended, controls) {
  const pushes = () => messages.filter(({ memory }) => memory);
  onTestFinished(controls.drop);
  return {
    ...{ messages, ended, pushes, ...controls },
    id: messages[0]?.subscription_id,
    /** Feeds, closes, and answers with every push. */
    async finish(...texts) {
      for (const text of texts) expect(await controls.feed(text)).toBe("ok");
      expect(await controls.close()).toBe("ok");
      expect(await ended).toBe("ok");
      return pushes();
    },
  };
}

export async function overSse(_gateway, agent, fields = {}) {
  const connection = new AbortController();
  const drop = () => connection.abort();
  const response = await agent.fetch("POST", "/v1/subscribe", fields, { signal: connection.signal });
  if (!response.ok) return subscriber([], (await response.json()).error.code, { drop });
  const messages = [];
  const parser = createParser({ onEvent: ({ data }) => messages.push(JSON.parse(data)) });
  let paused = Promise.resolve();
  let resume = () => {};
  const read = async () => {
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
      parser.feed(text);
      await paused;
    }
    return messages.at(-1).error?.code ?? "ok";
  };
  const ended = read().catch(() => "dropped");
  await eventually(() => expect(messages).not.toEqual([]));
  const path = `/v1/subscribe/${messages[0].subscription_id}`;
  return subscriber(messages, ended, {
    ...{ response, drop },
    feed: (text, as = agent) => as.post(`${path}/feed`, { text }).then(outcomeOf),
    close: (as = agent) => as.delete(path).then(outcomeOf),
    pause() {
      paused = new Promise((resolve) => {
        resume = resolve;
      });
    },
    resume: () => resume(),
  });
}

async function openStream(client, { kind_filter, ...fields }, controls) {
  const call = client.stream();
  const messages = [];
  const ended = new Promise((resolve) => {
    call.on("error", (error) => resolve(codeOf(error))).on("end", () => resolve("ok"));
  });
  const opened = new Promise((resolve) => call.on("data", (message) => resolve(messages.push(message))));
  call.write({ ...fields, kind_filter: kind_filter?.map((kind) => `MEMORY_KIND_${kind.toUpperCase()}`) });
  await Promise.race([opened, ended]);
  const reading = { pause: () => call.pause(), resume: () => call.resume(), drop: () => call.cancel() };
  return subscriber(messages, ended, { call, ...reading, ...controls(call, messages[0]?.subscription_id) });
}

export function overBidirectional(gateway, agent, fields = {}, security = undefined) {
  return openStream(grpcClient(gateway, agent, security), fields, (call) => {
    const send = async (request) => {
      call.write(request);
      return "ok";
    };
    return { feed: (text) => send({ text }), close: () => send({ close: true }) };
  });
}

/** As a client with a server stream does: one request, a half-close, and then unary calls. */
export function overUnary(gateway, agent, fields = {}) {
  const client = grpcClient(gateway, agent);
  return openStream(client, fields, (call, subscription_id) => {
    call.end();
    const target = { subscription_id, tenant_id: fields.tenant_id };
    const of = (as) => (as ? grpcClient(gateway, as) : client);
    return { feed: (text, as) => of(as).feed({ ...target, text }), close: (as) => of(as).close(target) };
  });
}

export const TRANSPORTS = [
  { name: "SSE", open: overSse, addressed: true },
  { name: "a bidirectional stream", open: overBidirectional, addressed: false },
  { name: "gRPC's unary calls", open: overUnary, addressed: true },
];
