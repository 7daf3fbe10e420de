import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { callReply } from "../../src/testing/script.ts";
import { chatBody, LIMITS, REFUSALS } from "../contract/refusals.ts";
import { useGateway } from "../support/gateway.ts";
import { faultsOf, INSPECT, propose, tool } from "../support/services.ts";

const gateway = await useGateway({ limits: { ...LIMITS, judge_ms: 10_000 } });
const { agent, model } = gateway;

describe("a broken contract", () => {
  test.each(REFUSALS)("is a 422 before generation: $name", async ({ body, issues }) => {
    const refused = await agent.post("/v1/chat/completions", body);
    expect([refused.status, refused.body.error.code]).toEqual([422, "invalid_request"]);
    expect(faultsOf(refused.body.error)).toEqual(issues);
    expect(model.requests).toEqual([]);
  });

  test("shows every fault in the OpenAI client's error, which it does not retry", async () => {
    let sent = 0;
    const counting = (...request) => ++sent && fetch(...request);
    const client = new OpenAI({ ...agent.connection, maxRetries: 2, fetch: counting });
    const headers = { "X-Hebbrix-Require-Collection": "true" };
    const error = await client.chat.completions
      .create(chatBody({ run_id: "r", tool_choice: "any" }), { headers })
      .catch((thrown) => thrown);
    expect(error).toBeInstanceOf(OpenAI.UnprocessableEntityError);
    for (const pointer of ["/run_id: ", "/tool_choice: ", "/collection_id: "]) expect(error.message).toContain(pointer);
    expect(sent).toBe(1);
  });
});

describe("a schema as generators write it is forwarded unchanged, and enforced", () => {
  const about = (schema, root = {}) => ({ ...root, type: "object", properties: { p: schema } });
  const pair = [{ type: "string" }];
  const kinds = { A: { properties: { kind: { const: "a" } }, required: ["kind"] } };
  const union = {
    oneOf: [{ $ref: "#/$defs/A" }],
    discriminator: { propertyName: "kind", mapping: { a: "#/$defs/A" } },
  };

  test.each([
    ["2020-12", about({ prefixItems: pair }, { $schema: "https://json-schema.org/draft/2020-12/schema" }), ["a"], [1]],
    ["draft 7 by https", about({ items: pair }, { $schema: "https://json-schema.org/draft-07/schema" }), ["a"], [1]],
    ["a tuple with no dialect", about({ items: pair }), ["a"], [1]],
    ["a bare id", about({ $ref: "#/definitions/S" }, { definitions: { S: { id: "S", type: "string" } } }), "a", 1],
    ["an unknown format", about({ type: "integer", format: "uint16" }), 1, "1"],
    ["nullable with no type", about({ nullable: true, allOf: [{ type: "string" }] }), null, 1],
    ["a discriminator's mapping", about(union, { $defs: kinds }), { kind: "a" }, { kind: "b" }],
    [
      "patterns with and without the u flag",
      about({ prefixItems: [{ pattern: "^svc\\-[a-z]+\\:v1$" }, { pattern: "^\\p{L}+$" }] }),
      ["svc-api:v1", "né"],
      ["svc-api:v1", "p{L}"],
    ],
  ])("%s", async (_name, schema, fits, breaks) => {
    const tools = [INSPECT, tool("other", schema)];
    const codesFor = async (p) => (await propose(gateway, callReply("other", { p }), { tools })).codes;
    expect(await codesFor(fits)).toEqual(["unbound_tool"]);
    expect(await codesFor(breaks)).toEqual(["arguments_invalid", "unbound_tool"]);
    expect(model.requests[0].body.tools).toEqual(tools);
  });
});
