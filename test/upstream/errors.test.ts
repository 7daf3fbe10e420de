import { setTimeout as delay } from "node:timers/promises";
import { brotliCompressSync, constants, createGzip, deflateSync, gzipSync } from "node:zlib";
import { OpenAI } from "openai";
import { describe, expect, test } from "vitest";
import { parseSettings } from "../../src/base/settings/load.ts";
import { deltaChunk, errorReply, textReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { listen } from "../support/listen.ts";
import { contentIn, eventsIn } from "./layer.ts";

const sse = (chunk) => `data: ${JSON.stringify(chunk)}\n\n`;
const WORD = sse(deltaChunk({ content: "a" }));
const EVENTS = { "content-type": "text/event-stream" };
const COMPLETION = JSON.stringify({ choices: [{ index: 0, message: { role: "assistant", content: "Hi" } }] });

/** For what the scripted model cannot send. */
let answer = (_response) => {};
const raw = await listen((request, response) => request.resume() && answer(response));

const limits = { stream_idle_seconds: 1, completion_seconds: 60, body_bytes: 100_000 };
const gateway = await useGateway({ limits });
const { model, agent } = gateway;
await gateway.restart({
  upstreams: { default: { url: model.url }, raw: { url: raw.url } },
  models: { raw: { upstream: "raw" }, backed: { fallbacks: [{ model: "spare" }] } },
});
const viaSdk = () =>
  new OpenAI(agent.connection).chat.completions
    .create({ model: "m", messages: [{ role: "user", content: "Hi" }] })
    .catch((error) => error);

describe("an upstream's error", () => {
  test.each([
    [errorReply(401, "Incorrect key sk-up***ret"), 401, /refused the gateway's credential \(401\)\.$/],
    [errorReply(402, "Insufficient credits"), 402, /Insufficient credits/],
    [errorReply(403, "Your input was flagged"), 403, /^(?!.*credential).*Your input was flagged/],
    [errorReply(405, "No such method"), 502, /405: No such method/],
    [errorReply(500, "For good", { "x-should-retry": "false" }), 502, /For good/],
    [errorReply(429, "No quota", { "x-should-retry": "false" }), 429, /No quota/],
  ])("that no retry can mend is not retried: %#", async (reply, status, message) => {
    model.reply(reply);
    expect(await viaSdk()).toMatchObject({ status, message: expect.stringMatching(message) });
    expect(model.requests).toHaveLength(1);
  });

  test("on the account has a fallback, but flagged input is shown to no other model", async () => {
    model.reply(errorReply(402, "Insufficient credits"), "Spare");
    expect((await agent.chat({ model: "backed" })).body.choices[0].message.content).toBe("Spare");
    model.reply({ status: 403, body: { error: { message: "Flagged", metadata: { reasons: ["violence"] } } } });
    const { status, body } = await agent.chat({ model: "backed" });
    expect([status, body.error.code, model.requests.length]).toEqual([403, "upstream_rejected", 3]);
  });

  const said = { "x-ratelimit-remaining-tokens": "0", "anthropic-ratelimit-tokens-reset": "2030-01-01T00:00:00Z" };
  const sent = { ...said, "x-request-id": "theirs", "set-cookie": "a=b", "openai-organization": "ours" };
  const kept = ({ headers }) => {
    expect(Object.fromEntries(headers)).toMatchObject({ ...said, "x-upstream-request-id": "theirs" });
    expect(headers.get("x-request-id")).toMatch(/^req_/);
    expect([headers.get("set-cookie"), headers.get("openai-organization")]).toEqual([null, null]);
  };

  test.each([
    [400, 400],
    [429, 429],
    [503, 502],
    [529, 529],
  ])("%i keeps its headers", async (status, expected) => {
    model.reply(errorReply(status, "Later", { ...sent, "retry-after": "7" }));
    const got = await agent.chat();
    expect([got.status, got.headers.get("retry-after")]).toEqual([expected, "7"]);
    kept(got);
  });

  test.each([false, true])("is not needed for the headers to pass, with stream %s", async (stream) => {
    answer = (response) => response.writeHead(200, { ...sent, "content-type": "application/json" }).end(COMPLETION);
    kept(await agent.chat({ model: "raw", stream }));
  });
});

describe("a compressed reply", () => {
  const send = (coding, bytes, status = 200) => {
    answer = (response) => response.writeHead(status, { "content-encoding": coding }).end(bytes);
    return agent.chat({ model: "raw" });
  };

  test.each([
    ["gzip", gzipSync],
    ["deflate", deflateSync],
    ["BR", brotliCompressSync],
    ["gzip, br", (text) => brotliCompressSync(gzipSync(text))],
    ["identity", String],
  ])("in %s is read, and so is an error", async (coding, compress) => {
    expect((await send(coding, compress(COMPLETION))).body.choices[0].message.content).toBe("Hi");
    expect((await send(coding, compress('{"error":{"message":"No"}}'), 400)).body.error.message).toBe("No");
  });

  test("is refused when it is cut, or unpacks to more than the limit", async () => {
    expect((await send("gzip", gzipSync(COMPLETION).subarray(0, -4))).body.error.message).toContain("compress");
    expect((await send("gzip", gzipSync(" ".repeat(200_000)))).body.error.message).toContain("limits.body_bytes");
  });

  test("is streamed live, and is cancelled when its reader hangs up", async () => {
    const closed = new Promise((resolve) => {
      answer = (response) => {
        const gzip = createGzip({ flush: constants.Z_SYNC_FLUSH });
        gzip.pipe(response.writeHead(200, { ...EVENTS, "content-encoding": "gzip" }).on("close", resolve));
        gzip.write(WORD);
      };
    });
    const request = { model: "raw", stream: true, messages: [{ role: "user", content: "Hi" }] };
    const reader = (await agent.fetch("POST", "/v1/chat/completions", request)).body.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe(WORD);
    await reader.cancel();
    await closed;
  });
});

describe("time limits", () => {
  test("by default outlast the ten minutes that the SDKs wait", () => {
    const { completion_seconds, stream_idle_seconds } = parseSettings({}).limits;
    expect(Math.min(completion_seconds, stream_idle_seconds)).toBeGreaterThanOrEqual(600);
  });

  test("end a stream that is silent, and neither a lively one nor an unstreamed reply", async () => {
    answer = async (response) => {
      response.writeHead(200, EVENTS);
      for (let left = 25; left > 0; left--) await delay(100, response.write(left % 5 ? ": thinking\n\n" : WORD));
      response.end("data: [DONE]\n\n");
    };
    const by = { unbegun: { end: "hang" }, begun: { events: [deltaChunk({ content: "a" })], end: "hang" } };
    const script = ({ body }) => by[body.model] ?? delay(2500, textReply("Slow"));
    model.reply(script, script, script);
    const [lively, unbegun, begun, slow] = await Promise.all(
      ["raw", "unbegun", "begun", "slow"].map((name) => agent.chat({ model: name, stream: name !== "slow" })),
    );
    expect([contentIn(lively.text), eventsIn(lively.text).at(-1)]).toEqual(["aaaaa", "[DONE]"]);
    expect(unbegun.body.error.message).toContain("limits.stream_idle_seconds");
    expect(eventsIn(begun.text).at(-1).error.message).toContain("limits.stream_idle_seconds");
    expect(slow.body.choices[0].message.content).toBe("Slow");
  });

  test("do not make the SDK ask a slow model again", async () => {
    await gateway.restart({ limits: { completion_seconds: 0.5 } });
    model.reply({ end: "hang" });
    expect(await viaSdk()).toMatchObject({ status: 504, code: "deadline_exceeded" });
    expect(model.requests).toHaveLength(1);
  });
});
