import { describe, expect, test } from "vitest";
import { toolCall } from "../../src/testing/script.ts";
import { adviceOf, callsOf, useDesk } from "../approvals/desk.ts";
import { accessibilityFaults, at, button, executablePath, openHold, PHONE, sees, useBrowser } from "./browser.ts";

describe.skipIf(!executablePath)("edit and reuse in a browser", async () => {
  const desk = await useDesk();
  await desk.useRules("votes");
  const approver = await desk.approver();
  const signIn = useBrowser();

  test("an edit starts from the held text, outlives a refusal, and is what the waiting caller gets", async () => {
    const agent = await desk.agent("waits");
    const waiting = desk.ask(agent, toolCall("pay", { amount: 50 }));
    const [hold] = await desk.pending(agent);
    const page = await signIn(desk.gateway, approver, at(hold));
    await button(page, "Edit arguments").click();
    const field = page.getByLabel("Edited arguments");
    expect(await field.inputValue()).toBe(hold.arguments);
    await field.fill('{"amount": 5000}');
    await button(page, "Approve edit").click();
    await sees(page, /The edit is refused.*it is over 1000/);
    expect([await field.inputValue(), await button(page, "Approve").count()]).toEqual(['{"amount": 5000}', 0]);
    expect(await accessibilityFaults(page)).toEqual([]);
    await field.fill('{"amount": 7}');
    await button(page, "Approve edit").click();
    expect(callsOf(await waiting)[0].function.arguments).toBe('{"amount": 7}');
    await sees(openHold(page), "What the model proposed");
    await page.getByRole("link", { name: "Open the earlier hold" }).click();
    await sees(openHold(page), "This call will not run");
    expect(await button(page, "Edit arguments").count()).toBe(0);
    await page.getByRole("link", { name: "Signed receipt" }).click();
    await page.getByRole("link", { name: "Open the edit" }).click();
    await sees(page, "The call that was edited");
  });

  test("an editor is told when a budget keeps their vote from counting", async () => {
    const { hold } = await desk.hold(toolCall("gift", { amount: 1 }));
    const page = await signIn(desk.gateway, approver, at({ id: hold.hold_id }));
    await button(page, "Edit arguments").click();
    await page.getByLabel("Edited arguments").fill('{"amount": 11}');
    await button(page, "Approve edit").click();
    await sees(openHold(page), "It passes a budget, so the edit does not count as a vote.");
  });

  test("on a phone, an approval is made to stand, is listed, and is revoked", async () => {
    const [session, wire] = [{ session_id: "s" }, (amount) => toolCall("wire", { amount, to: "acme" })];
    const { agent, hold } = await desk.hold(wire(1), session);
    const page = await signIn(desk.gateway, approver, at({ id: hold.hold_id }), PHONE);
    await page.getByLabel('Also approve later calls of this tool in this session with the key "acme", for 10m').check();
    expect(await button(page, "Edit arguments").count()).toBe(0);
    await button(page, "Approve & reuse").click();
    await page.getByRole("link", { name: "See or revoke it" }).click();
    await sees(page, '"acme"');
    const covered = await desk.ask(agent, wire(2), session);
    expect(callsOf(covered)).toHaveLength(1);
    expect(await accessibilityFaults(page)).toEqual([]);
    await button(page, "Revoke").click();
    await sees(page, "No approval covers later calls");
    expect(callsOf(await desk.ask(agent, wire(3), session))).toBeUndefined();
    await page.goto(`${desk.gateway.url}/console/#/receipts/${adviceOf(covered).calls[0].receipt_id}`);
    await sees(page, "A standing approval covered the call, and it was released.");
    await sees(page, "on the standing approval of approver-1");
  });
});
