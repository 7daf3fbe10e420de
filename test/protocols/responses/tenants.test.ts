import { describe, expect, test } from "vitest";
import { textReply } from "../../../src/testing/script.ts";
import { useGateway } from "../../support/gateway.ts";

const gateway = await useGateway({ profiles: { open: { bindings: { "*": { verdict: "act" } } } } });
const keyOf = (tenant, profile) => gateway.admin.newKey({ tenant, principal: "bot", roles: ["agent"], profile });

describe.each([
  ["one", "two", undefined, false],
  ["one", "default", "open", true],
  ["default", "two", "open", false],
])("a response of %s, asked for by %s with the profile %s and stream: %s", (owner, other, profile, stream) => {
  test("can be gone on from by its own tenant alone", async () => {
    const [own, foreign] = [await keyOf(owner, profile), await keyOf(other, profile)];
    gateway.model.reply(textReply("The code is 4831."));
    const { text } = await own.post("/v1/responses", { model: "scripted", input: "Hello", stream });
    const [response, item] = ["resp_", "msg_"].map((prefix) => new RegExp(`"id":"(${prefix}[^"]+)"`).exec(text)[1]);
    for (const reference of [
      { previous_response_id: response, input: "Again" },
      { input: [{ type: "item_reference", id: item }] },
      { input: [{ type: "reasoning", id: item, summary: [] }] },
    ]) {
      const body = { model: "scripted", ...reference };
      gateway.model.reset();
      for (const path of ["/v1/responses", "/v1/responses/compact", "/v1/responses/input_tokens"]) {
        const refused = await foreign.post(path, body);
        expect([refused.status, refused.body.error.code]).toEqual([404, "not_found"]);
      }
      expect(gateway.model.requests).toEqual([]);
      gateway.model.reply(textReply("Again."));
      expect((await own.post("/v1/responses", body)).status).toBe(200);
    }
  });
});
