import { describe, expect, test } from "vitest";
import { toolCall } from "../../src/testing/script.ts";
import { refund, useDesk } from "../support/desk.ts";
import { at, button, executablePath, openHold, PHONE, rows, sees, useBrowser } from "./browser.ts";

const openDesk = await useDesk();
const signIn = useBrowser();

test("the page is served without a key, under a policy that allows no inline code and no framing", async () => {
  const { gateway } = await openDesk();
  const response = await fetch(`${gateway.url}/console`);
  expect([response.status, response.url]).toEqual([200, `${gateway.url}/console/`]);
  const policy = response.headers.get("content-security-policy");
  expect(policy).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'/);
  expect(policy).not.toContain("unsafe");
  expect((await fetch(`${gateway.url}/console/serve.js`)).status).toBe(404);
});

describe.skipIf(!executablePath)("in a browser", () => {
  test("a wrong key and an agent's key are refused, and a revoked key is signed out", async () => {
    const { gateway, agent, lead } = await openDesk();
    const page = await signIn(gateway, { key: "cs_wrong" });
    await page.getByRole("alert").waitFor();
    await page.getByLabel("Key").fill(agent.key);
    await button(page, "Sign in").click();
    await sees(page, "This key cannot use the console");
    await page.getByLabel("Key").fill(` ${lead.key} `);
    await button(page, "Sign in").click();
    await sees(page, /^Live$/);
    await page.reload();
    await sees(page, /^Live$/);
    expect(await page.evaluate(() => localStorage.length)).toBe(0);
    await gateway.admin.delete(`/v1/keys/${lead.id}`);
    await button(page, "Sign in").waitFor();
    expect(await page.evaluate(() => sessionStorage.length)).toBe(0);
  });

  test("markup stays text, and hidden characters show", async () => {
    const { gateway, lead, controller, hold } = await openDesk();
    const markup = '<img src=x onerror="document.title=1"><script>document.title=1</script>';
    const call = toolCall("issue_refund", { amount: 240, [markup]: markup, file: "invoice\u202Efdp.exe" });
    const [held] = await hold([call], `${markup} pay\u200Bme\u{E0041}`);
    const vote = { decision: "approve", call_digest: held.call_digest, comment: `${markup}\u2066` };
    await controller.post(`/v1/approvals/${held.id}/votes`, vote);

    const page = await signIn(gateway, lead, at(held));
    await sees(openHold(page), `${markup} payU+200BmeU+E0041`);
    expect(await openHold(page).locator("mark:visible").allTextContents()).toEqual([
      "U+200B",
      "U+E0041",
      "U+202E",
      "U+2066",
    ]);
    expect(await page.locator("main img, main script").count()).toBe(0);
    expect(await page.locator("body").textContent()).not.toMatch(/\p{Cf}/u);
  });

  test("arguments keep big numbers and repeated keys, and the exact text is a click away", async () => {
    const { gateway, lead, hold } = await openDesk();
    const text = '{"amount": 1, "account": 12345678901234567891, "\\u0061mount": 450.50}';
    const [held] = await hold([toolCall("issue_refund", text)]);
    const page = await signIn(gateway, lead, at(held));
    await sees(openHold(page), "repeated key");
    expect(await page.locator(".outline .literal").allTextContents()).toEqual(["1", "12345678901234567891", "450.50"]);
    await button(page, "Exact text").click();
    expect(await page.locator("pre").textContent()).toBe(text);
  });

  test("a long text loses nothing, and no hidden character in it goes unshown", async () => {
    const { gateway, lead, hold } = await openDesk();
    const body = `${"a line\n".repeat(3000)}${"x\u200B".repeat(3000)}\nthe end`;
    const [held] = await hold([toolCall("issue_refund", { body })]);
    const page = await signIn(gateway, lead, at(held));
    const shown = await page.locator(".outline pre").textContent();
    expect(shown.replace(/<?U\+200B>?/g, "?")).toBe(body.replaceAll("\u200B", "?"));
  });

  test("a keyboard alone denies with a comment, and no letter casts a vote", async () => {
    const { gateway, lead, hold, read } = await openDesk();
    const [held] = await hold([refund(240)]);
    const page = await signIn(gateway, lead);
    await rows(page).waitFor();
    await page.keyboard.press("j");
    await button(page, "Deny").click({ trial: true });
    await page.keyboard.type("adcjust a duplicate");
    await page.keyboard.press("Escape");
    expect((await read(held.id)).votes).toEqual([]);
    await page.keyboard.press("d");
    await page.keyboard.press("Enter");
    await sees(page, "The hold is denied.");
    expect((await read(held.id)).votes).toMatchObject([{ decision: "deny", comment: "just a duplicate" }]);
  });

  test("live changes move no row or button and wipe no comment, and a vote names the call on screen", async () => {
    const { gateway, lead, controller, hold, vote } = await openDesk();
    const [[other], [held]] = [await hold([refund(201)]), await hold([refund(202)])];
    const page = await signIn(gateway, lead, at(held));
    await page.getByLabel("Comment").fill("half a thou");
    await rows(page).nth(1).waitFor();
    const places = () =>
      Promise.all(
        [page.locator(`.row[href*="${held.id}"]`), button(page, "Approve")].map((part) => part.boundingBox()),
      );
    const before = await places();

    await vote(controller, other, "deny");
    await vote(controller, held);
    await hold([refund(203)]);
    await sees(rows(page).nth(0), "denied");
    await sees(rows(page).nth(2), "203");
    await sees(openHold(page), "controller approved");
    expect(await places()).toEqual(before);

    await page.keyboard.type("ght");
    await rows(page).nth(2).click();
    await sees(openHold(page), /^203$/);
    expect(await page.getByLabel("Comment").inputValue()).toBe("");
    await rows(page).nth(1).click();
    await sees(openHold(page), /^202$/);
    const [request] = await Promise.all([page.waitForRequest(/votes$/), button(page, "Approve").click()]);
    expect(request.postDataJSON()).toEqual({
      decision: "approve",
      call_digest: held.call_digest,
      round: 1,
      comment: "half a thought",
    });
  });

  test("the calls of one choice appear together, and fit a phone", async () => {
    const { gateway, lead, hold } = await openDesk();
    await hold([refund(300)]);
    const [held] = await hold([refund(240, "x".repeat(300)), toolCall("get_order", { order_id: "B-7" })]);
    const page = await signIn(gateway, lead, at(held), PHONE);
    await sees(page, "Made together: 2 calls");
    expect(await page.locator(".page").evaluate((part) => part.scrollWidth)).toBe(PHONE.viewport.width);
    await openHold(page)
      .getByRole("link", { name: /get_order/ })
      .tap();
    await page.getByRole("heading", { name: "get_order" }).waitFor();
    await page.getByRole("link", { name: "Queue" }).tap();
    expect(await page.locator(".choice").evaluateAll((all) => all.map((choice) => choice.children.length))).toEqual([
      1, 2,
    ]);
  });

  test("someone outside the terms' groups is told why they cannot vote", async () => {
    const { gateway, newKey, hold } = await openDesk();
    const [held] = await hold([refund(240)]);
    const page = await signIn(gateway, await newKey("engineer", ["approver"]), at(held));
    await sees(page, "Voting needs one of the groups finance.");
    expect(await button(page, "Approve").isDisabled()).toBe(true);
  });

  test("it reconnects after a restart, and keeps the comment", async () => {
    const { gateway, lead, hold, restart } = await openDesk();
    const [held] = await hold([refund(240)]);
    const page = await signIn(gateway, lead, at(held));
    await page.getByLabel("Comment").fill("checking");
    await restart(() => sees(page, "Reconnecting"));
    await hold([refund(333)]);
    await sees(rows(page), "333");
    await sees(page, /^Live$/);
    expect(await page.getByLabel("Comment").inputValue()).toBe("checking");
  });

  test("an auditor sees verdicts over time, searches receipts and opens one", async () => {
    const { gateway, newKey, hold } = await openDesk();
    for (const amount of [20, 30, 240, 900]) await hold([refund(amount)]);
    const page = await signIn(gateway, await newKey("audit", ["auditor"]));
    await page.getByRole("img", { name: "2 ACT, 1 ASK, 1 BLOCK" }).waitFor();
    await page.getByLabel("Verdict").first().selectOption("BLOCK");
    await page.getByRole("img", { name: "0 ACT, 0 ASK, 1 BLOCK" }).waitFor();
    await page.getByRole("list", { name: "Receipts" }).getByRole("link").click();
    await sees(page, "refunds stop at 500");
    await page.goBack();
    await page.getByLabel("Tool").fill("no_such_tool");
    await page.keyboard.press("Enter");
    await sees(page, "No receipt matches");
  });
});
