import { describe, expect, test } from "vitest";
import { deltaChunk, messageReply, toolCall } from "../../src/testing/index.ts";
import { adviceOf, TOOLS, useDesk } from "../approvals/desk.ts";
import { contentIn, eventsIn } from "../upstream/layer.ts";

const desk = await useDesk();
const CLAIM = "I'm refunding 5,000 now";
const PARTS = [{ type: "text", text: CLAIM }];
const NOTICE = /^\n\nThe gateway withheld a tool call: "wipe" is blocked \(hold \w+\)\. Reason: "it destroys"\.$/;

async function ask(reply, fields = {}, profile = "enforce") {
  const agent = await desk.agent(profile);
  desk.gateway.model.reply(reply);
  return agent.chat({ tools: TOOLS, ...fields });
}

describe("under a profile, the notice follows the model's claim", () => {
  const claiming = (content) => messageReply({ content, tool_calls: [toolCall("wipe")] });

  test.each(["enforce", "hold"])("in a text, under %s", async (profile) => {
    const reply = await ask(claiming(CLAIM), {}, profile);
    const { content } = reply.body.choices[0].message;
    expect([content.slice(0, CLAIM.length), content.slice(CLAIM.length)]).toEqual([
      CLAIM,
      expect.stringMatching(NOTICE),
    ]);
    expect(content).toContain(adviceOf(reply).held[0].hold_id);
  });

  test("in parts", async () => {
    const { content } = (await ask(claiming(PARTS))).body.choices[0].message;
    expect(content).toEqual([...PARTS, { type: "text", text: expect.stringMatching(NOTICE) }]);
  });

  test.each([[CLAIM], [PARTS]])("in a stream of %j", async (content) => {
    const events = [deltaChunk({ content }), deltaChunk({ tool_calls: [toolCall("wipe")] }, "tool_calls")];
    const { text } = await ask({ events }, { stream: true });
    const said = eventsIn(text).flatMap(({ choices }) => choices?.[0].delta.content ?? []);
    expect(said).toEqual([[content].flat()[0], expect.stringMatching(NOTICE)]);
  });

  test("in a whole reply to a request for a stream", async () => {
    const { text } = await ask({ body: claiming(CLAIM).completion }, { stream: true });
    expect(contentIn(text).replace(CLAIM, "")).toMatch(NOTICE);
  });
});
