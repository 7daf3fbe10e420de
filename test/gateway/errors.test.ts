import { afterAll, describe, expect, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { startModel } from "../../src/testing/model.ts";
import { callsReply, deltaChunk, errorReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { governed, inspect, propose, SERVICE_RULES, setUpPolicy } from "../support/services.ts";

const UPSTREAM_KEY = "sk-of-the-operator";
const model = await startModel();
const gateway = await useGateway(
  {
    ...SERVICE_RULES,
    log_level: "debug",
    upstreams: { default: { url: model.url, key: UPSTREAM_KEY } },
    limits: { body_bytes: 10_000, json_depth: 10, calls: 2 },
  },
  model,
);
afterAll(() => model.close());
const { admin, agent } = gateway;

const CHAT = "/v1/chat/completions";
const sending = (body, headers) => () => agent.post(CHAT, body, { headers });
const upstream = (reply, fields) => () => model.reply(reply) && agent.chat(fields);
const threeCalls = [inspect(), inspect(), inspect()];
const assessing = () => agent.post("/v1/tool-calls/assess", { tools: [], tool_calls: threeCalls });

describe("an error has the one body, its request id, and says whether to retry", () => {
  const final = [
    ["text that is not JSON", sending('{"model":'), 400, "invalid_json", "not JSON"],
    ["a repeated key", sending('{"model":"a","model":"b","messages":[]}'), 400, "invalid_json", "/model"],
    ["a broken escape in the path", () => admin.get("/v1/receipts/%zz"), 400, "bad_request", "url"],
    ["headers that are too long", sending({}, { padding: "a".repeat(20_000) }), 431, "bad_request", "headers"],
    [
      "an upstream's 400",
      upstream(errorReply(400, "Too long a prompt")),
      400,
      "upstream_rejected",
      "Too long a prompt",
    ],
    ["no key", () => new Client(gateway, "").chat(), 401, "invalid_api_key", "Authorization: Bearer"],
    ["an upstream's 401", upstream(errorReply(401, `Bad key ${UPSTREAM_KEY}`)), 401, "upstream_denied", "credential"],
    ["an unknown key", () => new Client(gateway, "cs_other").chat(), 401, "invalid_api_key", "unknown or revoked"],
    ["the wrong role", () => admin.chat(), 403, "forbidden", "needs the role agent"],
    ["an unknown route", () => agent.post("/v1/completions", {}), 404, "not_found", "POST /v1/completions"],
    ["an unknown method", () => agent.get(CHAT), 404, "not_found", `GET ${CHAT}`],
    ["a NUL in the path", () => admin.get("/v1/receipts/%00"), 404, "not_found", "\\u0000"],
    ["an upstream's 404", upstream(errorReply(404, "No such model")), 404, "upstream_rejected", "No such model"],
    ["too large a body", sending({ model: "a".repeat(10_000) }), 413, "limit_exceeded", "limits.body_bytes"],
    ["too deep a body", sending(`${"[".repeat(11)}${"]".repeat(11)}`), 413, "limit_exceeded", "limits.json_depth"],
    ["too many calls", assessing, 413, "limit_exceeded", "limits.calls"],
    ["a form", sending("a=1", { "content-type": "text/plain" }), 415, "unsupported_media_type", "application/json"],
    ["no body", sending(undefined), 422, "invalid_request", "must be a JSON object"],
    ["a bad query", () => admin.get("/v1/receipts?limit=0&verdict=x"), 422, "invalid_request", "/limit"],
    ["a NUL in the query", () => admin.get("/v1/receipts?cursor=%00"), 422, "invalid_request", "/cursor"],
  ];
  const passing = [
    ["an upstream's 429", upstream(errorReply(429, "Slow down")), 429, "upstream_rate_limited", "Slow down"],
    ["an upstream's 500", upstream(errorReply(500, "Oops")), 502, "upstream_failed", "500"],
    [
      "too many proposed calls",
      upstream(callsReply(...threeCalls), governed()),
      502,
      "upstream_failed",
      "limits.calls",
    ],
  ];
  const TYPES = { 401: "authentication", 403: "permission", 404: "not_found", 429: "rate_limit", 502: "server" };

  test.each([...final, ...passing])("for %s", async (name, send, status, code, words) => {
    const { body, headers, text, ...answered } = await send();
    expect(answered.status).toBe(status);
    expect(body).toEqual({
      error: {
        message: expect.stringContaining(words),
        type: `${TYPES[status] ?? "invalid_request"}_error`,
        code,
        param: body.error.details[0]?.pointer.split("/")[1] ?? null,
        request_id: expect.stringMatching("^req_"),
        details: expect.any(Array),
      },
    });
    expect(headers.get("x-request-id")).toBe(body.error.request_id);
    expect(headers.get("x-should-retry")).toBe(final.some(([each]) => each === name) ? "false" : null);
    expect(text).not.toContain(UPSTREAM_KEY);
  });
});

test("an upstream's Retry-After is kept", async () => {
  const { headers } = await upstream(errorReply(429, "Slow down", { "retry-after": "7" }))();
  expect(headers.get("retry-after")).toBe("7");
});

test("a body may have a byte order mark and a charset, but must be UTF-8", async () => {
  const body = '{"model":"scripted","messages":[{"role":"user","content":"né"}]}';
  const headers = { authorization: `bearer ${agent.key}`, "content-type": "application/json; charset=UTF-8" };
  const statusOf = async (bytes) => (await fetch(gateway.url + CHAT, { method: "POST", headers, body: bytes })).status;
  expect(await statusOf(Buffer.from(`\ufeff${body}\r\n`))).toBe(200);
  expect(model.requests[0].body.messages[0].content).toBe("né");
  expect(await statusOf(Buffer.from(body, "latin1"))).toBe(400);
});

test("input at each limit is taken", async () => {
  const padded = `{"model":"scripted","messages":[],"deep":${"[".repeat(9)}${"]".repeat(9)}}`.padEnd(10_000);
  expect((await agent.post(CHAT, padded)).status).toBe(200);
  expect((await propose(gateway, callsReply(inspect(), inspect()))).advice.calls).toHaveLength(2);
});

test("the log has each request's id, and no key, prompt or argument", async () => {
  const PRIVATE = "private-words";
  const messages = [{ role: "user", content: PRIVATE }];
  const call = callsReply(inspect({ service: PRIVATE, operation: "read_logs" }));
  await setUpPolicy(admin);
  const { headers } = await propose(gateway, call, { messages });
  await propose(gateway, call, { messages, metadata: { act: [{ malformed: PRIVATE }] } });
  await propose(gateway, callsReply(inspect(`{"${PRIVATE}`)));
  await agent.post(CHAT, `{"messages": ${PRIVATE}`);
  await agent.get(`/v1/${PRIVATE}?key=${agent.key}`);
  await new Client(gateway, PRIVATE).chat();
  const quoting = `Cannot handle "${PRIVATE}" with ${UPSTREAM_KEY}`;
  const failures = [400, 401, 429, 500].map((status) => errorReply(status, quoting));
  const malformed = [{ body: quoting }, { body: { error: { message: quoting } } }];
  const cut = { events: [deltaChunk({ content: PRIVATE }), { error: { message: quoting } }] };
  for (const reply of [...failures, ...malformed, cut]) {
    for (const stream of [false, true]) await upstream(reply, { messages, stream })();
  }

  const log = gateway.logs.join("");
  expect(log).toContain(headers.get("x-request-id"));
  expect(log).toContain("upstream_failed");
  for (const secret of [PRIVATE, UPSTREAM_KEY, agent.key, admin.key]) expect(log).not.toContain(secret);
});

test("a client that is still sending too large a body is not cut off before it can read the 413", async () => {
  const { status, headers } = await agent.post(CHAT, { model: "a".repeat(8_000_000) });
  expect(status).toBe(413);
  expect(headers.get("connection")).not.toBe("close");
});
