import { describe, expect, test, vi } from "vitest";
import { toolCall } from "../../src/testing/script.ts";
import { refund, useDesk } from "../support/desk.ts";
import { at, button, executablePath, openHold, PHONE, rows, sees, useBrowser } from "./browser.ts";

const openDesk = await useDesk();
const signIn = useBrowser();

const refunds = (count, first = 101) => Array.from({ length: count }, (_, index) => refund(first + index));

describe.skipIf(!executablePath)("the queue", () => {
  test("of 150 holds the oldest come first, the total shows, and j reaches past the first page", async () => {
    const { gateway, lead, hold } = await openDesk();
    const held = [];
    for (const first of [101, 151, 201]) held.push(...(await hold(refunds(50, first))));
    const page = await signIn(gateway, lead, at(held[49]));
    await button(page, "For me 150").waitFor();
    expect(await page.title()).toBe("(150) Countersign");
    expect(await rows(page).first().textContent()).toContain("amount: 101");
    await page.keyboard.press("j");
    await rows(page).nth(99).waitFor();
    await page.keyboard.press("j");
    await sees(openHold(page), /^15[12]$/);
    await button(page, "Newer holds").click();
    await sees(rows(page).nth(149), "amount: 250");
  });

  test("in All, new holds wait behind a button, and older ones can be reached", async () => {
    const { gateway, lead, hold } = await openDesk();
    await hold([refund(499)]);
    const page = await signIn(gateway, lead, "/#/holds?view=all");
    await rows(page).waitFor();
    await hold(refunds(60));
    await button(page, "50+ new").waitFor();
    expect(await rows(page).count()).toBe(1);
    await button(page, "50+ new").click();
    await rows(page).nth(49).waitFor();
    await button(page, "Older holds").click();
    await sees(rows(page), "499");
    expect(await rows(page).count()).toBe(11);
  });

  test("a hold whose approver was revoked is pending again, in the queues of those who can replace the vote", async () => {
    const { gateway, lead, controller, newKey, hold, vote } = await openDesk();
    const [held] = await hold([refund(240)]);
    for (const voter of [lead, controller]) await vote(voter, held);
    const deputy = await newKey("deputy", ["approver"], { groups: ["finance"] });
    const page = await signIn(gateway, deputy);
    await sees(page, "Nothing needs your vote");
    await gateway.admin.delete(`/v1/keys/${controller.id}`);
    await rows(page).click();
    await sees(openHold(page), /^pending$/);
    await sees(openHold(page), "1 still needed");
    expect((await lead.get("/v1/approvals/count?mine=true")).body.count).toBe(0);
    expect((await lead.get("/v1/approvals/count?needs_votes=true")).body.count).toBe(1);
    await button(page, "Approve").click();
    await sees(openHold(page), /^approved$/);
  });

  test("Back keeps the view and the place, and a stray parameter does no harm", async () => {
    const { gateway, lead, hold } = await openDesk();
    await hold(refunds(30));
    const page = await signIn(gateway, lead, "/?utm_source=mail#/holds?fbclid=1", PHONE);
    await button(page, "All").tap();
    await page.getByRole("button", { name: "All", pressed: true }).waitFor();
    await rows(page).nth(25).scrollIntoViewIfNeeded();
    const place = await rows(page).nth(25).boundingBox();
    await rows(page).nth(25).tap();
    await page.getByRole("link", { name: "Signed receipt" }).tap();
    await sees(page, "Signed entry");
    await page.goBack();
    await openHold(page).waitFor();
    await page.goBack();
    await page.getByRole("button", { name: "All", pressed: true }).waitFor();
    expect(await rows(page).nth(25).boundingBox()).toEqual(place);
  });

  test("long tool names are shown whole", async () => {
    const { gateway, lead, hold } = await openDesk();
    await hold(["read", "drop"].map((verb) => toolCall(`mcp__production_postgres_primary_cluster__${verb}_table`, {})));
    const page = await signIn(gateway, lead, "", PHONE);
    await sees(rows(page), "drop_table");
    const fits = (all) =>
      all.map((name) => name.scrollWidth <= name.clientWidth && name.scrollHeight <= name.clientHeight);
    expect(await rows(page).locator("strong").evaluateAll(fits)).toEqual([true, true]);
  });

  test("the time left is the gateway's, whatever the device's clock says", async () => {
    const { gateway, lead, hold } = await openDesk();
    await hold([refund(240)]);
    const prepare = (page) => page.clock.setSystemTime(Date.now() + 3 * 3_600_000);
    await sees(rows(await signIn(gateway, lead, "", { prepare })), /^5\dm left$/);
  });

  test("an approver who asks is notified of a new hold, and the notification opens it", async () => {
    const { gateway, lead, hold } = await openDesk();
    await hold([refund(201)]);
    // A headless browser has no desktop, and always has the focus.
    const prepare = (page) =>
      page.addInitScript(`document.hasFocus = () => false; window.shown = [];
        window.Notification = class {
          static permission = "default";
          static requestPermission = async () => "granted";
          constructor(title, { body }) { shown.push(Object.assign(this, { title, body })); }
          close() {}
        };`);
    const page = await signIn(gateway, lead, "", { prepare });
    await Promise.all([page.waitForResponse(/progress.*limit=20/), button(page, "Notify me").click()]);
    await hold([refund(202)]);
    await vi.waitFor(async () => expect(await page.evaluate("shown.length")).toBe(1), 20_000);
    expect(await page.evaluate("[shown[0].title, shown[0].body]")).toEqual(["A call needs your vote", "issue_refund"]);
    await page.evaluate("shown[0].onclick()");
    await sees(openHold(page), /^202$/);
  });
});
