// A stream's text is not delayed. The model writes each word only once the client has the one before, so a gateway that
// kept any back would never finish.

import { describe, expect, test } from "vitest";
import { DIALECTS } from "../../src/testing/dialects.ts";
import { callReply, messageReply, toolCall } from "../../src/testing/index.ts";
import { PROFILES, useDesk } from "../approvals/desk.ts";
import { chatDriver } from "./chat/driver.ts";
import { messagesDriver } from "./messages/driver.ts";
import { responsesDriver } from "./responses/driver.ts";

const desk = await useDesk({ profiles: { ...PROFILES, retries: { ...PROFILES.enforce, refusal_retries: 1 } } });
const { model, admin } = desk.gateway;

const WORDS = ["Firstword", "Secondword", "Thirdword"];
const tools = ["read", "wipe"].map((name) => ({ name, parameters: { type: "object" } }));
const { completion } = messageReply({ content: WORDS.join(" "), tool_calls: [toolCall("read")] });

describe.each(Object.entries({ chat: chatDriver, responses: responsesDriver, messages: messagesDriver }))(
  "%s",
  (_name, driver) => {
    const path = `/v1${driver.protocol.path}`;
    const dialect = DIALECTS.get(path);

    test.each([
      ["with no profile", undefined, [], false],
      ["under a profile", "enforce", [], false],
      ["before a forced call", "enforce", [], true],
      ["in a retry", "retries", [callReply("wipe")], false],
    ])("sends each word before the model writes on, %s", async (_when, profile, refused, forced) => {
      let received = "";
      let onReceived = () => {};
      let waits = 0;
      async function* inStep(request) {
        for (const text of dialect.events(dialect.whole(completion, request), request).map(dialect.write)) {
          const word = WORDS.find((each) => text.includes(each) && !received.includes(each));
          yield text;
          if (!word) continue;
          waits++;
          while (!received.includes(word)) await new Promise<void>((resolve) => (onReceived = resolve));
        }
      }
      model.reply(...refused, ({ body }) => ({ body: inStep(body) }));

      const agent = await admin.newKey({ principal: "reader", roles: ["agent"], profile });
      const request = driver.request({ turns: [{ role: "user", text: "Hello" }], tools, stream: true, forced });
      const { body } = await agent.fetch("POST", path, request);
      for await (const text of body.pipeThrough(new TextDecoderStream())) {
        received += text;
        onReceived();
      }
      const { text, calls } = driver.read(received, true);
      expect([waits, calls[0].name]).toEqual([WORDS.length, "read"]);
      expect(text).toContain(WORDS.join(" "));
    });
  },
);
