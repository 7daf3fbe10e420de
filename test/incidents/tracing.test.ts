import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import protobuf from "protobufjs";
import { expect, onTestFinished, test } from "vitest";
import { traceHeadersOf } from "../../src/api/tracing/context.ts";
import { openTracing } from "../../src/api/tracing/open.ts";
import { createLog } from "../../src/base/log.ts";
import { Client } from "../../src/testing/client.ts";
import { callsReply, toolCall } from "../../src/testing/index.ts";
import { startModel } from "../../src/testing/model.ts";
import { PATIENT, useListener } from "../mcp/support.ts";
import { spawnServe } from "../support/command.ts";
import { freshStore } from "../support/database.ts";

/** The fields of OTLP that the test reads. */
const Export = protobuf
  .parse(`syntax = "proto3";
    message Export { repeated ResourceSpans resources = 1; }
    message ResourceSpans { Resource resource = 1; repeated ScopeSpans scopes = 2; }
    message Resource { repeated Pair attributes = 1; }
    message ScopeSpans { repeated Span spans = 2; }
    message Span { bytes trace = 1; bytes id = 2; bytes parent = 4; string name = 5; repeated Pair attributes = 9; }
    message Pair { string key = 1; Value value = 2; }
    message Value { oneof of { string text = 1; bool flag = 2; int64 count = 3; } }`)
  .root.lookupType("Export");

const attributesOf = ({ attributes }) =>
  Object.fromEntries(
    attributes.map(({ key, value }) => [key, value.of === "count" ? Number(value.count) : value[value.of]]),
  );

const spansIn = (bytes) =>
  Export.decode(bytes).resources.flatMap(({ resource, scopes }) =>
    scopes
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...Object.fromEntries(["trace", "id", "parent"].map((id) => [id, Buffer.from(span[id]).toString("hex")])),
        name: span.name,
        ...attributesOf(resource),
        ...attributesOf(span),
      })),
  );

const received = [];
const collector = await useListener(async (request, response) => {
  received.push(await buffer(request));
  response.end();
});

const [TRACE, PARENT] = ["a".repeat(32), "b".repeat(16)];
const traceparent = `00-${TRACE}-${PARENT}-01`;

test("a collector gets the verdicts in the caller's trace, and no prompt or argument", async () => {
  const [store, model] = await Promise.all([freshStore(), startModel()]);
  onTestFinished(() => Promise.all([model.close(), store.remove()]));
  const admin_key = `cs_${"k".repeat(48)}`;
  const settings = {
    ...{ port: 0, grpc_port: 0, admin_key, data_dir: store.dataDir, database_url: store.url },
    upstreams: { default: { url: model.url } },
    profiles: { desk: { bindings: { read: { verdict: "act" }, drop: { verdict: "block" } } } },
    limits: { judge_ms: 5000 },
  };
  const env = {
    COUNTERSIGN_CONFIG: join(store.dataDir, "settings.yaml"),
    OTEL_EXPORTER_OTLP_ENDPOINT: new URL(collector).origin,
    OTEL_SERVICE_NAME: "gateway",
  };
  writeFileSync(env.COUNTERSIGN_CONFIG, JSON.stringify(settings));
  const child = spawnServe({ env });
  onTestFinished(() => child.kill("SIGKILL"));
  let printed = "";
  child.stdout.on("data", (text) => (printed += text));
  await expect.poll(() => printed, PATIENT).toContain("gRPC");
  const admin = new Client({ url: /listening on (\S+)/.exec(printed)[1] }, admin_key);
  const agent = await admin.newKey({ principal: "bot", roles: ["agent"], profile: "desk" });

  const tools = ["read", "drop"].map((name) => ({
    type: "function",
    function: { name, parameters: { type: "object" } },
  }));
  model.reply(callsReply(toolCall("read", { path: "private" }), toolCall("drop", { path: "private" })));
  const headers = { traceparent, tracestate: "vendor=1", "x-session-id": "s-1" };
  await agent.chat({ tools, messages: [{ role: "user", content: "private" }] }, { headers });
  child.kill();
  await once(child, "close");

  const spans = received.flatMap(spansIn).filter(({ trace }) => trace === TRACE);
  const request = spans.find(({ parent }) => parent === PARENT);
  expect(request).toMatchObject({
    name: "POST /v1/chat/completions",
    "service.name": "gateway",
    "http.response.status_code": 200,
    "countersign.verdict": "BLOCK",
  });
  expect(spans.filter(({ parent }) => parent === request.id)).toMatchObject([
    { name: "chat scripted", "gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": expect.any(Number) },
    { "gen_ai.tool.name": "read", "countersign.verdict": "ACT", "gen_ai.conversation.id": "s-1" },
    { "gen_ai.tool.name": "drop", "countersign.verdict": "BLOCK", "countersign.withheld": true },
  ]);
  expect(Buffer.concat(received).includes("private")).toBe(false);
  expect(model.requests[0].headers).toMatchObject({
    traceparent: `00-${TRACE}-${request.id}-01`,
    tracestate: "vendor=1",
  });
});

test.each([
  {},
  { OTEL_SERVICE_NAME: "gateway" },
  { OTEL_EXPORTER_OTLP_ENDPOINT: collector, OTEL_SDK_DISABLED: "true" },
  { OTEL_EXPORTER_OTLP_ENDPOINT: collector, OTEL_TRACES_EXPORTER: "none" },
  { OTEL_EXPORTER_OTLP_ENDPOINT: collector, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" },
])("nothing is traced with %j", async (env) => {
  expect(await openTracing(env, createLog("silent"))).toBeUndefined();
});

test("a parent that is not valid is dropped, with its state", () => {
  const tracestate = "vendor=1";
  expect(traceHeadersOf({ traceparent, tracestate })).toEqual({ traceparent, tracestate });
  for (const wrong of [
    traceparent.replaceAll("a", "0"),
    traceparent.replaceAll("b", "0"),
    `ff${traceparent.slice(2)}`,
  ]) {
    expect(traceHeadersOf({ traceparent: wrong, tracestate })).toEqual({});
  }
});
