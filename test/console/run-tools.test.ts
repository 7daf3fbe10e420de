import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { callReply, callsReply } from "../../src/testing/script.ts";
import { refund, useDesk } from "../support/desk.ts";
import { button, executablePath, openHold, PHONE, rows, sees, useBrowser } from "./browser.ts";

const openDesk = await useDesk();
const signIn = useBrowser();

describe.skipIf(!executablePath).each([false, true])("an ordinary runTools loop, with stream: %s", (stream) => {
  test("runs a safe tool at once, a risky one once after two approvals, and a blocked one never", async () => {
    const { gateway, newKey, lead, controller } = await openDesk();
    const { baseURL, apiKey } = (await newKey("patient-bot", ["agent"], { profile: "patient" })).connection;
    const [first, second] = [await signIn(gateway, lead), await signIn(gateway, controller, "", PHONE)];
    await sees(first, "Nothing needs your vote");
    gateway.model.reply(
      callReply("get_order", { order_id: "A-1001" }),
      callsReply(refund(240)),
      callReply("delete_account", { user: "user-123" }),
    );

    const ran = [];
    const tools = ["get_order", "issue_refund", "delete_account"].map((name) => ({
      type: "function",
      function: { name, parameters: { type: "object" }, parse: JSON.parse, function: (args) => ran.push([name, args]) },
    }));
    const messages = [{ role: "user", content: "Refund order A-1001 and close my account." }];
    const loop = new OpenAI({ baseURL, apiKey }).chat.completions.runTools({
      model: "scripted",
      messages,
      tools,
      stream,
    });

    await rows(first).click();
    await sees(openHold(first), "Caller is waiting");
    await sees(openHold(first), messages[0].content);
    await button(first, "Approve").click();
    await sees(openHold(first), "1 still needed");
    expect(ran).toEqual([["get_order", { order_id: "A-1001" }]]);

    await rows(second).tap();
    await sees(openHold(second), "finance-lead approved");
    await button(second, "Approve").tap();

    expect(await loop.finalContent()).toContain('"delete_account" is blocked');
    expect(ran).toEqual([
      ["get_order", { order_id: "A-1001" }],
      ["issue_refund", { order_id: "A-1001", amount: 240 }],
    ]);
    expect(gateway.model.requests).toHaveLength(3);
    await sees(openHold(first), "The hold is released.");
  });
});
