import { execFile } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { credentials } from "@grpc/grpc-js";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Client } from "../../../src/testing/client.ts";
import { MAIN } from "../../support/command.ts";
import { useGateway } from "../../support/gateway.ts";
import { program } from "../../support/needs.ts";
import {
  contents,
  DARK,
  entityWith,
  eventually,
  grpcClient,
  overBidirectional,
  overSse,
  overUnary,
  SEATS,
  SEED,
  TRANSPORTS,
} from "./streams.ts";

const gateway = await useGateway({ limits: { subscriptions_per_key: 8, pending_pushes: 20 } });
const { agent, admin } = gateway;
const nobody = new Client(gateway, "");
const newAgent = (fields = {}) => admin.newKey({ principal: "agent", roles: ["agent"], ...fields });
const foreign = await newAgent({ tenant: "other" });
const run = promisify(execFile);
const [curl, grpcurl, openssl] = [program("curl"), program("grpcurl"), program("openssl")];

// First, because the first subscription is number 1.
test.skipIf(!curl)("curl opens, feeds and closes subscription 1", async () => {
  for (const content of [DARK, SEATS]) await agent.post("/v1/memories", { content, entity_id: "user_42" });
  const env = { PATH: process.env.PATH, HEBBS_API_KEY: agent.key };
  const shell = (command) => run("sh", ["-c", command.replace("6381", new URL(gateway.url).port)], { env });
  const opening = shell(`curl -s -N -X POST http://localhost:6381/v1/subscribe \
    -H "Content-Type: application/json" \
    -H "Authorization: Bearer $HEBBS_API_KEY" \
    -d '{"entity_id": "user_42", "confidence_threshold": 0.6}'`);
  await once(opening.child.stdout, "data");
  const fed = await shell(`curl -s -X POST http://localhost:6381/v1/subscribe/1/feed \
    -H "Content-Type: application/json" \
    -H "Authorization: Bearer $HEBBS_API_KEY" \
    -d '{"text": "The customer asked about dark mode preferences."}'`);
  const closed = await shell(`curl -s -X DELETE http://localhost:6381/v1/subscribe/1 \
    -H "Authorization: Bearer $HEBBS_API_KEY"`);
  expect([fed.stdout, closed.stdout]).toEqual(["{}", "{}"]);
  const [first, push, ...rest] = (await opening).stdout.split("\n\n");
  expect([first, rest]).toEqual(['data: {"subscription_id":1}', [""]]);
  expect(JSON.parse(push.slice("data: ".length)).memory.content).toBe(DARK);
});

describe.for(TRANSPORTS)("over $name", ({ open, addressed }) => {
  const heard = async (fields, text = SEED, as = agent) =>
    contents(await (await open(gateway, as, fields)).finish(text));

  test("the id comes first, and each match follows its text, once, while the stream is open", async () => {
    const stream = await open(gateway, agent, { entity_id: await entityWith(agent, DARK, SEATS) });
    expect(stream.messages).toEqual([{ subscription_id: expect.any(Number) }]);
    await stream.feed("Good morning.");
    await stream.feed(SEED);
    await eventually(() => expect(contents(stream.pushes())).toEqual([DARK]));
    const [dark, seats, ...more] = await stream.finish(SEED, "Is a window seat free?");
    expect(dark).toMatchObject({ subscription_id: stream.id, strategy: "similarity", confidence: dark.score });
    expect(dark).toMatchObject({ chunk_offset: 1, sequence_number: 1 });
    expect(dark.score).toBeGreaterThan(0.6);
    expect(dark.push_timestamp_us / 1000).toBeCloseTo(Date.now(), -6);
    expect(seats).toMatchObject({ memory: { content: SEATS }, chunk_offset: 3, sequence_number: 2 });
    expect(more).toEqual([]);
  });

  test("entity_id keeps to one end user, and no fields at all match the whole collection", async () => {
    const own = await newAgent({ tenant: crypto.randomUUID() });
    const entity_id = await entityWith(own, DARK);
    await entityWith(own, "Dislikes dark mode");
    expect(await heard({ entity_id }, SEED, own)).toEqual([DARK]);
    expect(await heard({}, SEED, own)).toEqual([DARK, "Dislikes dark mode"]);
  });

  test("collection_id and agent_id choose the scope", async () => {
    const collection_id = (await admin.post("/v1/collections", { name: "second" })).body.id;
    const memories = [DARK, { content: "Dark mode here", collection_id }, { content: "Dark mode too", agent_id: "a" }];
    const entity_id = await entityWith(agent, ...memories);
    expect(await heard({ entity_id })).toEqual([DARK]);
    expect(await heard({ entity_id, collection_id })).toEqual(["Dark mode here"]);
    expect(await heard({ entity_id, agent_id: "a" })).toEqual(["Dark mode too"]);
    expect(await (await open(gateway, foreign, { collection_id })).ended).toBe("not_found");
  });

  test("kind_filter keeps to the kinds it names", async () => {
    const kinds = ["episode", "insight", "revision"];
    const entity_id = await entityWith(agent, ...kinds.map((kind) => ({ content: `Dark mode ${kind}`, kind })));
    for (const kind of kinds) expect(await heard({ entity_id, kind_filter: [kind] })).toEqual([`Dark mode ${kind}`]);
    expect(await heard({ entity_id, kind_filter: ["episode", "revision"] })).toHaveLength(2);
  });

  test("time_scope_us leaves out older memories", async () => {
    const old = { content: "Tried dark mode", occurred_at: new Date(Date.now() - 7_200_000).toISOString() };
    const entity_id = await entityWith(agent, DARK, old);
    expect(await heard({ entity_id, time_scope_us: 3600e6 })).toEqual([DARK]);
    expect(await heard({ entity_id, time_scope_us: 10_800e6 })).toHaveLength(2);
  });

  test("a lower threshold pushes more, nothing under it is pushed, and the default is 0.5", async () => {
    const memories = [DARK, "Dark mode hurts her eyes outdoors", "Bakes dark rye bread", SEATS, "Owns a canoe"];
    const entity_id = await entityWith(agent, ...memories);
    const at = async (confidence_threshold) =>
      (await open(gateway, agent, { entity_id, confidence_threshold })).finish(SEED);
    const all = await at(0);
    expect(contents(all)).toEqual(memories.slice(0, 4));
    const counts = [];
    for (const threshold of [0.2, 0.5, 0.8, 1, undefined]) {
      const pushes = await at(threshold);
      expect(contents(pushes)).toEqual(contents(all.filter(({ score }) => score >= (threshold ?? 0.5))));
      counts.push(pushes.length);
    }
    expect(counts).toEqual([3, 2, 1, 0, 2]);
    expect(await (await open(gateway, agent, { confidence_threshold: 1.5 })).ended).toBe("invalid_request");
  });

  test("a memory written after the text is pushed, and a deleted one is not", async () => {
    const entity_id = await entityWith(agent);
    const { id } = (await agent.post("/v1/memories", { entity_id, content: SEATS })).body;
    const stream = await open(gateway, agent, { entity_id });
    await stream.feed(SEED);
    await agent.post("/v1/memories", { entity_id, content: "Owns a canoe" });
    await agent.post("/v1/memories", { entity_id, content: DARK });
    await eventually(() => expect(stream.pushes()).toMatchObject([{ chunk_offset: 0 }]));
    await agent.delete(`/v1/memories/${id}`);
    expect(contents(await stream.finish("A window seat, please"))).toEqual([DARK]);
  });

  test("a revision is pushed, and the memory that it supersedes is not", async () => {
    const entity_id = await entityWith(agent);
    const { id } = (await agent.post("/v1/memories", { entity_id, content: DARK })).body;
    const stream = await open(gateway, agent, { entity_id });
    await agent.fetch("PATCH", `/v1/memories/${id}`, { content: "Dislikes dark mode" });
    expect(contents(await stream.finish(SEED))).toEqual(["Dislikes dark mode"]);
  });

  test("the tenant is the key's, whatever tenant_id says", async () => {
    const entity_id = await entityWith(agent, DARK);
    await foreign.post("/v1/memories", { entity_id, content: "Dark mode elsewhere" });
    expect(await heard({ entity_id, tenant_id: "other" })).toEqual([DARK]);
    expect(await heard({ entity_id, tenant_id: "default" }, SEED, foreign)).toEqual(["Dark mode elsewhere"]);
  });

  test("it needs an agent's key", async () => {
    expect(await (await open(gateway, nobody, { tenant_id: "default" })).ended).toBe("invalid_api_key");
    expect(await (await open(gateway, admin)).ended).toBe("forbidden");
  });

  test("a feed past the limit is refused", async () => {
    const stream = await open(gateway, agent);
    const answer = await stream.feed("x".repeat(100_001));
    expect(addressed ? answer : await stream.ended).toBe("limit_exceeded");
  });

  test("revoking the key ends its streams", async () => {
    const own = await newAgent();
    const stream = await open(gateway, own);
    await admin.delete(`/v1/keys/${own.id}`);
    expect(await stream.ended).toBe("invalid_api_key");
  });

  test("a key's subscriptions are bounded, and a dropped connection frees its place", async () => {
    const own = await newAgent();
    const streams = await Promise.all(Array.from({ length: 8 }, () => open(gateway, own)));
    expect(new Set(streams.map(({ id }) => id)).size).toBe(8);
    expect(await (await open(gateway, own)).ended).toBe("rate_limited");
    streams[0].drop();
    await eventually(async () => expect((await open(gateway, own)).id).toBeDefined());
    expect((await own.delete(`/v1/subscribe/${streams[0].id}`)).status).toBe(404);
  });
});

test.for(TRANSPORTS.filter(({ addressed }) => addressed))(
  "only its own principal feeds or closes it, while it is open: $name",
  async ({ open }) => {
    const stream = await open(gateway, agent, { entity_id: await entityWith(agent, DARK, SEATS) });
    for (const other of [foreign, await newAgent({ principal: "second" })])
      expect([await stream.feed("window seats", other), await stream.close(other)]).toEqual(["not_found", "not_found"]);
    expect(await stream.feed(SEED, await newAgent())).toBe("ok");
    expect(contents(await stream.finish())).toEqual([DARK]);
    expect([await stream.feed(SEED), await stream.close()]).toEqual(["not_found", "not_found"]);
  },
);

describe("a burst of pushes", async () => {
  // Large enough to fill the sockets' buffers, and made of one term, so that they are cheap to index.
  const entity_id = await entityWith(agent, ...Array(600).fill(`canoe${" ".repeat(30_000)}`));

  test.for(TRANSPORTS.slice(0, 2))("reaches a reader who keeps up, over $name", async ({ open }) => {
    const pushes = await (await open(gateway, agent, { entity_id, confidence_threshold: 0.1 })).finish("canoe");
    expect(pushes.map(({ sequence_number }) => sequence_number)).toEqual(
      Array.from({ length: 600 }, (_, at) => at + 1),
    );
  });

  test.for(TRANSPORTS.slice(0, 2))("ends the stream of one who stops, and says so, over $name", async ({ open }) => {
    const stream = await open(gateway, agent, { entity_id, confidence_threshold: 0.1 });
    stream.pause();
    await stream.feed("canoe");
    await eventually(async () =>
      expect((await agent.post(`/v1/subscribe/${stream.id}/feed`, { text: "" })).status).toBe(404),
    );
    stream.resume();
    expect(await stream.ended).toBe("reader_too_slow");
    expect(stream.pushes().every(({ sequence_number }, at) => sequence_number === at + 1)).toBe(true);
  });
});

test("an event stream carries the memory as the memory routes show it", async () => {
  const entity_id = await entityWith(agent);
  const content = `${DARK}\n\ndata: {}`;
  const { id, created_at } = (await agent.post("/v1/memories", { entity_id, content, kind: "insight" })).body;
  const stream = await overSse(gateway, agent, { entity_id });
  expect(stream.response.headers.get("content-type")).toContain("text/event-stream");
  expect((await stream.finish(SEED))[0].memory).toEqual({
    memory_id: id,
    content,
    kind: "insight",
    entity_id,
    created_at,
  });
});

test("a quiet event stream gets a comment every 15 seconds", async () => {
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const response = await agent.fetch("POST", "/v1/subscribe", {});
  vi.advanceTimersByTime(30_000);
  let text = "";
  for await (const part of response.body.pipeThrough(new TextDecoderStream())) {
    if (text === "") await agent.delete(`/v1/subscribe/${/\d+/.exec(part)[0]}`);
    text += part;
  }
  expect(text).toMatch(/^data: .*\n\n(: keep-alive\n\n){2}$/);
});

test("the metrics count open subscriptions, until their connections drop", async () => {
  const counted = (count) =>
    eventually(async () =>
      expect((await admin.get("/metrics")).text).toContain(`countersign_subscriptions ${count}\n`),
    );
  const streams = await Promise.all(TRANSPORTS.map(({ open }) => open(gateway, agent)));
  await counted(3);
  for (const { drop } of streams) drop();
  await counted(0);
});

test("HTTP names what is wrong with a request", async () => {
  const { body } = await agent.post("/v1/subscribe", { kind_filter: ["dream"], time_scope_us: -1, entity: "x" });
  expect(body.error.details.map(({ pointer }) => pointer).sort()).toEqual([
    "/entity",
    "/kind_filter/0",
    "/time_scope_us",
  ]);
  expect((await agent.post("/v1/subscribe/1/feed", {})).body.error.message).toBe("/text: is required");
  for (const id of ["999999", "1e3", "abc"]) expect((await agent.delete(`/v1/subscribe/${id}`)).status).toBe(404);
});

describe("gRPC", () => {
  test("one request may open, feed and close, and the close is acknowledged last", async () => {
    const entity_id = await entityWith(agent);
    const { id, created_at } = (await agent.post("/v1/memories", { entity_id, content: DARK, kind: "insight" })).body;
    const stream = await overBidirectional(gateway, agent, { entity_id, text: SEED, close: true });
    expect(await stream.ended).toBe("ok");
    const [, { memory }, ...rest] = stream.messages;
    expect(`mem_${memory.memory_id.toString("hex")}`).toBe(id);
    expect(memory).toMatchObject({ entity_id, kind: "MEMORY_KIND_INSIGHT", created_at: Date.parse(created_at) * 1000 });
    expect(rest).toEqual([{ subscription_id: stream.id, closed: true }]);
  });

  test("a later request may repeat the first one's fields, and cannot change them", async () => {
    const entity_id = await entityWith(agent, DARK);
    const stream = await overBidirectional(gateway, agent, { entity_id });
    stream.call.write({ entity_id, text: SEED });
    stream.call.write({ entity_id: "another", text: SEED });
    expect(await stream.ended).toBe("invalid_request");
    expect(contents(stream.pushes())).toEqual([DARK]);
  });

  test("a stream that ends with no request is refused", async () => {
    const [error] = await once(grpcClient(gateway, agent).stream().resume().end(), "error");
    expect(error.message).toContain("INVALID_ARGUMENT: Send one request");
  });

  test("Feed is answered before the pushes that it causes", async () => {
    const words = Array.from({ length: 50 }, (_, at) => `topic${at}`);
    const stream = await overUnary(gateway, agent, { entity_id: await entityWith(agent, ...words) });
    for (const [at, word] of words.entries()) {
      await stream.feed(word);
      expect(stream.pushes()).toHaveLength(at);
      await once(stream.call, "data");
    }
  });

  test.skipIf(!grpcurl)("grpcurl finds the service by reflection, checks health and subscribes", async () => {
    const call = async (options, ...rest) =>
      (await run(grpcurl, ["-plaintext", ...options, gateway.grpcAddress, ...rest])).stdout;
    expect(await call([], "list")).toContain("hebbs.v1.SubscribeService");
    expect(await call([], "grpc.health.v1.Health/Check")).toContain('"SERVING"');
    const opening = { entity_id: await entityWith(agent, DARK, SEATS), confidence_threshold: 0.6 };
    const requests = [opening, { text: SEED }, { close: true }].map((request) => JSON.stringify(request)).join(" ");
    const options = ["-H", `authorization: Bearer ${agent.key}`, "-d", requests];
    const out = await call(options, "hebbs.v1.SubscribeService/Subscribe");
    expect(out.match(/"content": .*|"closed": .*/g)).toEqual([`"content": "${DARK}",`, '"closed": true']);
  });
});

test("the command prints matches as its input arrives, also of a word that came in two parts", async () => {
  const entity = await entityWith(agent, `${DARK}\u001b`, SEATS, "Owns a canoe");
  const env = { COUNTERSIGN_URL: gateway.url, COUNTERSIGN_KEY: agent.key };
  const running = run(process.execPath, [MAIN, "subscribe", "--entity", entity], { env });
  onTestFinished(() => running.child.kill());
  running.child.stdin.write(`${SEED} And a win`);
  await once(running.child.stdout, "data");
  running.child.stdin.end("dow seat");
  expect((await running).stdout.replace(/^0\.\d\d {2}mem_\w+ {2}/gm, "")).toBe(`${DARK}<U+001B>\n${SEATS}\n`);
});

describe("after a restart", () => {
  test("shutting down ends every stream and says why, and ids go on", async () => {
    const streams = await Promise.all(TRANSPORTS.map(({ open }) => open(gateway, agent)));
    await gateway.restart({ auth: "optional" });
    for (const { ended } of streams) expect(await ended).toBe("overloaded");
    expect((await overSse(gateway, agent)).id).toBeGreaterThan(Math.max(...streams.map(({ id }) => id)));
  });

  test.for(TRANSPORTS)("with auth optional and no key, only gRPC can name a tenant: $name", async ({ open }) => {
    const entity_id = await entityWith(agent, DARK);
    await foreign.post("/v1/memories", { entity_id, content: "Dark mode elsewhere" });
    const heard = async (as, tenant_id) =>
      contents(await (await open(gateway, as, { entity_id, tenant_id })).finish(SEED));
    expect(await heard(nobody)).toEqual([DARK]);
    expect(await heard(nobody, "other")).toEqual(open === overSse ? [DARK] : ["Dark mode elsewhere"]);
    expect(await heard(nobody, "unheard-of")).toEqual(open === overSse ? [DARK] : []);
    expect(await heard(agent, "other")).toEqual([DARK]);
    expect(await (await open(gateway, new Client(gateway, "wrong"))).ended).toBe("invalid_api_key");
  });

  test("with an embedding model, a paraphrase is pushed, and words still match when the model fails", async () => {
    await gateway.restart({ memory: { embedding_model: "topics", embedding_timeout_ms: 20_000 } });
    gateway.model.embed = (text) => [Number(/spaniel|pet|kitten/.test(text)), Number(/hatchback/.test(text)), 0.1];
    const entity_id = await entityWith(agent, "Has a spaniel", "Drives a hatchback", DARK);
    const stream = await overSse(gateway, agent, { entity_id });
    await stream.feed("Are pets allowed?");
    await eventually(() => expect(contents(stream.pushes())).toEqual(["Has a spaniel"]));
    await agent.post("/v1/memories", { entity_id, content: "Adopted a kitten" });
    await eventually(() => expect(stream.pushes()).toHaveLength(2));
    // So many are embedded in the background, after the write has been answered.
    const memories = [...Array(100).fill("Drives a hatchback"), "Found a kitten"].map((content) => ({ content }));
    await agent.post("/v1/memories/batch", { entity_id, memories });
    await eventually(() => expect(stream.pushes()).toHaveLength(3));
    gateway.model.embed = () => Promise.reject(new Error("down"));
    expect(contents(await stream.finish(SEED))).toEqual(["Has a spaniel", "Adopted a kitten", "Found a kitten", DARK]);
  });

  test.skipIf(!openssl)("with a certificate, gRPC is served over TLS alone", async () => {
    const entity_id = await entityWith(agent, DARK);
    const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(gateway.settings.data_dir, name));
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
    await run(openssl, [...request, "-out", cert, "-keyout", key]);
    await gateway.restart({ tls: { cert, key }, memory: {} });
    const named = { grpcAddress: gateway.grpcAddress.replace("127.0.0.1", "localhost") };
    const stream = await overBidirectional(named, agent, { entity_id }, credentials.createSsl(readFileSync(cert)));
    expect(contents(await stream.finish(SEED))).toEqual([DARK]);
    expect(await (await overBidirectional(gateway, agent)).ended).toContain("UNAVAILABLE");
  });
});
