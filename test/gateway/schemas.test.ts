import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { Validator } from "@seriousme/openapi-schema-validator";
import { Ajv2020 } from "ajv/dist/2020.js";
import { decodeJwt } from "jose";
import { expect, test } from "vitest";
import { leftOver, publishedFiles } from "../../scripts/published/files.ts";
import { packagePath } from "../../src/base/package.ts";
import { Client } from "../../src/testing/client.ts";
import { ReplyChecker } from "../../src/testing/replies.ts";
import { callReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";

const gateway = await useGateway();
const { body: document } = await new Client(gateway, "").get("/openapi.json");
const files = publishedFiles(document);

function faults(name, value) {
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  return ajv.validate(JSON.parse(files.get(`schemas/${name}.json`)), value) ? [] : ajv.errors;
}

test("/openapi.json needs no key, is valid OpenAPI 3.1, and names each operation once", async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  const ids = Object.values(document.paths).flatMap((path) => Object.values(path).map((each) => each.operationId));
  expect(new Set(ids).size).toBe(ids.length);
});

test("schemas/ and the reference are what `npm run schemas` writes", () => {
  const read = (path) => existsSync(path) && readFileSync(path, "utf8").replaceAll("\r\n", "\n");
  const stale = [...files].filter(([path, text]) => read(packagePath(path)) !== text).map(([path]) => path);
  expect([...stale, ...leftOver(files)]).toEqual([]);
});

test("each schema is valid, uses only standard keywords and needs no other file", () => {
  const ajv = new Ajv2020({ strictTypes: false, validateFormats: false, code: { optimize: false } });
  const schemas = [...files].filter(([path]) => path.endsWith(".json") && !path.endsWith("/openapi.json"));
  expect(schemas.length).toBeGreaterThan(40);
  for (const [path, text] of schemas) expect(() => ajv.compile(JSON.parse(text)), path).not.toThrow();
});

test("the settings schema takes a file with defaults left out and variables in it, and refuses a typing error", () => {
  const variable = `\${FROM_ENVIRONMENT}`;
  const webhooks = [{ url: "https://hooks.example.com", secret: variable }];
  expect(faults("settings", { port: variable, webhooks, profiles: { support: {} } })).toEqual([]);
  expect(faults("settings", { profiles: { support: { mode: "enforced" } } })).not.toEqual([]);
});

test("a request, its policy input and everything that is signed fit their schemas", async () => {
  const { admin, agent, model } = gateway;
  const request = {
    model: "scripted",
    messages: [{ role: "user", content: "Pay" }],
    tools: [{ function: { name: "pay" } }],
    tool_advice: { bindings: { pay: { policy_key: "billing", action_key: "pay", target_argument: "to" } } },
  };
  model.reply(callReply("pay", { to: "supplier" }));
  const [{ hold_id, call_digest }] = (await agent.chat(request)).body.memory_context.tool_advice.held;
  const approver = await admin.newKey({ principal: "finance-lead", roles: ["approver"] });
  await approver.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
  const { grant } = (await agent.post(`/v1/approvals/${hold_id}/redeem`)).body;
  const receipt = (await admin.get(`/v1/receipts/${hold_id}`)).body;
  const exported = await (await admin.fetch("GET", "/v1/receipts/export")).text();
  const signed = exported.match(/(?<="jws":")[^"]+/g).map((jws) => decodeJwt(jws));

  expect(faults("chat-request", request)).toEqual([]);
  expect(faults("policy-input", receipt.input)).toEqual([]);
  expect(faults("receipt-claims", decodeJwt(receipt.jws))).toEqual([]);
  expect(faults("grant-claims", decodeJwt(grant))).toEqual([]);
  expect(faults("checkpoint-claims", signed.pop())).toEqual([]);
  expect(signed.flatMap((claims) => faults("ledger-claims", claims))).toEqual([]);
  expect(new Set(signed.map(({ kind }) => kind))).toEqual(new Set(["bundle", "key", "receipt", "vote", "release"]));
});

test.each([
  ["a fitting reply", "/v1/health/live", 200, "application/json", '{"status":"ok"}', undefined],
  ["an extra field", "/v1/health/live", 200, "application/json", '{"status":"ok","x":1}', /additional/],
  ["another status", "/v1/health/live", 201, "application/json", '{"status":"ok"}', /no such reply/],
  ["an error of another form", "/v1/keys/key_1", 404, "application/json", '{"error":"no"}', /must be object/],
  ["a wrong event", "/v1/approvals/events", 200, "text/event-stream", "data: {}\n\n", /required/],
  ["a wrong line", "/v1/receipts/export", 200, "application/x-ndjson", "{}\n", /required/],
  ["an unknown route", "/v1/other", 200, "application/json", "{}", /no such route/],
])("the check on every reply of the suite, given %s", async (_what, path, status, type, text, noted) => {
  const server = createServer((_request, response) => {
    response.writeHead(status, { "content-type": type }).write(text.slice(0, 3));
    response.end(Buffer.from(text.slice(3)));
  });
  const mismatches = new Set();
  const checker = new ReplyChecker(document, (mismatch) => mismatches.add(mismatch));
  server.prependListener("request", (request, response) => checker.watch(request, response));
  await once(server.listen(0, "127.0.0.1"), "listening");
  expect(await (await fetch(`http://127.0.0.1:${server.address().port}${path}`)).text()).toBe(text);
  server.close().closeAllConnections();
  expect([...mismatches]).toEqual(noted ? [expect.stringMatching(noted)] : []);
});
