import { describe, expect, test } from "vitest";
import { firstIdAt } from "../../src/base/ids.ts";
import { createLog } from "../../src/base/log.ts";
import { applyRetention } from "../../src/pipeline/retention.ts";
import { openDatabase } from "../../src/store/database.ts";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { refund, useDesk } from "../support/desk.ts";
import { accessibilityFaults, at, button, executablePath, PHONE, rows, sees, useBrowser } from "./browser.ts";

const openDesk = await useDesk();
const signIn = useBrowser();

const HOUR = 3_600_000;
const results = (page) => page.getByRole("list", { name: "Receipts" }).getByRole("link");
const charted = (page, counts) => page.getByRole("img", { name: `: ${counts}` }).waitFor();

/** While the gateway is down, since the embedded store has one user at a time. */
function onStore({ gateway, restart }, work) {
  const { database_url: url, data_dir: dataDir } = gateway.settings;
  return restart(async () => {
    const database = await openDatabase({ url, dataDir, log: createLog("silent") });
    await work(database).finally(() => database.close());
  });
}

/** A desk whose only receipts are those of blocked calls at these times. */
async function blockedAt(times) {
  const desk = await openDesk();
  const [{ id }] = await desk.hold([refund(900)]);
  const ids = times.map((time, at) => firstIdAt("rcpt", new Date(time)) + String(at).padStart(20, "0"));
  await onStore(desk, ({ db }) =>
    db.$client.query(
      `with real as (delete from ledger where id = $1 returning *)
       insert into ledger (tenant, id, kind, chain, seq, jws, created_at, verdict, tool, principal, about)
       select tenant, copy.id, kind, copy.id, 1, jws, copy.at, verdict, tool, principal, about
       from real, unnest($2::text[], $3::timestamptz[]) as copy(id, at)`,
      [id, ids, times.map((time) => new Date(time).toISOString())],
    ),
  );
  return { ...desk, auditor: await desk.newKey("audit", ["auditor"]) };
}

/** One session with a call of each outcome. */
async function incident() {
  const desk = await openDesk();
  const { gateway, agent, lead, controller, newKey, vote } = desk;
  const fields = { session_id: "chat 7/?#", user_id: "ann" };
  const hold = (...calls) => desk.hold(calls, "Refund me.", fields);
  await hold(refund(20));
  const [released] = await hold(refund(201));
  for (const voter of [lead, controller]) await vote(voter, released);
  await agent.post(`/v1/approvals/${released.id}/redeem`);
  const [denied] = await hold(refund(202));
  await lead.post(`/v1/approvals/${denied.id}/votes`, {
    decision: "deny",
    call_digest: denied.call_digest,
    comment: "A duplicate",
  });
  const [sibling] = await hold(refund(30), refund(900));
  const [expired] = await hold(refund(203));

  gateway.model.reply(callsReply(refund(901)));
  const tools = [{ type: "function", function: { name: "issue_refund" } }];
  const tool_advice = { mode: "annotate", bindings: { issue_refund: { policy_key: "support", action_key: "refund" } } };
  const { body, text } = await (await newKey("free-bot", ["agent"])).chat({ tools, tool_advice, user_id: "bob" });
  expect(body.choices?.[0].message.tool_calls, text).toHaveLength(1);
  const annotated = { id: body.memory_context.tool_advice.calls[0].receipt_id };
  await onStore(desk, ({ db }) => db.$client.query("update holds set expires_at = now() where id = $1", [expired.id]));
  return { ...desk, auditor: await newKey("audit", ["auditor"]), released, denied, sibling, expired, annotated };
}

test("buckets whose starts are no times, or do not rise, are refused", async () => {
  const { gateway } = await openDesk();
  for (const starts of ["soon", "2026-01-02T00:00:00Z,2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z,"]) {
    const { status, text } = await gateway.admin.get(`/v1/receipts/counts?bucket_starts=${starts}`);
    expect([status, text]).toEqual([422, expect.stringContaining("rising order")]);
  }
});

describe.skipIf(!executablePath)("an auditor", () => {
  test("each period is whole, by the gateway's clock, and its address does not drift", async () => {
    const now = Date.now();
    const hours = [1, 24, 7 * 24, 30 * 24, 365 * 24];
    const { gateway, auditor, hold } = await blockedAt(
      hours.flatMap((ago) => [now - ago * HOUR + 300_000, now - ago * HOUR - 1000]),
    );
    const prepare = (page) => page.clock.setSystemTime(now - 72 * HOUR);
    const page = await signIn(gateway, auditor, "/#/receipts?utm_source=mail", {
      prepare,
      timezoneId: "Asia/Kathmandu",
    });
    await charted(page, "0 ACT, 0 ASK, 3 BLOCK");
    for (const [at, period] of ["hour", "day", "week", "month", "year"].entries()) {
      await page.getByLabel("Period").selectOption(period);
      await charted(page, `0 ACT, 0 ASK, ${2 * at + 1} BLOCK`);
      expect(await results(page).count()).toBe(2 * at + 1);
    }
    const shared = page.url();
    await expect.poll(Date.now).toBeGreaterThan(Date.parse(new URLSearchParams(shared.split("?")[1]).get("to")));
    await hold([refund(20)]);
    await charted(await signIn(gateway, auditor, shared), "0 ACT, 0 ASK, 9 BLOCK");
    await button(page, "Search").click();
    await charted(page, "1 ACT, 0 ASK, 9 BLOCK");
  });

  test("bars are the reader's own days in any time zone, across a change of the clocks", async () => {
    const times = Array.from({ length: 400 }, (_, at) => Date.parse("2026-03-05T00:00:00Z") + at * 2.25 * HOUR);
    const { gateway, auditor } = await blockedAt(times);
    for (const timeZone of ["America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe"]) {
      const page = await signIn(gateway, auditor, "", { timezoneId: timeZone });
      await charted(page, "0 ACT");
      await page.getByLabel("From").fill("2026-03-06T13:07");
      await page.getByLabel("To", { exact: true }).fill("2026-04-08T09:00");
      await button(page, "Search").click();
      await results(page).first().waitFor();

      const local = times.map((time) => new Date(time).toLocaleString("sv", { timeZone }));
      const days = local
        .filter((time) => time >= "2026-03-06 13:07" && time < "2026-04-08 09:00")
        .map((time) => time.slice(0, 10));
      const expected = [...new Set(days)].map((day) => String(days.filter((each) => each === day).length));
      expect(await page.locator("tbody td:last-child").allTextContents()).toEqual(expected);
      await sees(page.getByRole("list", { name: "Outcomes" }), `blocked ${days.length}`);
      await page.getByText("Counts as a table").click();
      await page.locator("tbody a").nth(2).click();
      await charted(page, `0 ACT, 0 ASK, ${expected[2]} BLOCK`);
      expect(await results(page).count()).toBe(Number(expected[2]));
    }
  });

  test("each receipt tells what became of its call, before retention and after", async () => {
    const desk = await incident();
    const { gateway, auditor, released, denied, sibling, expired, annotated } = desk;
    const page = await signIn(gateway, auditor);
    const story = async ({ id }, ...texts) => {
      await page.goto(`${gateway.url}/console/#/receipts/${id}`);
      for (const text of texts) await sees(page.locator(".story"), text);
    };
    const tellsAll = async () => {
      await story(annotated, "went to the application although its verdict was BLOCK");
      await story(
        released,
        "finance-lead approved",
        "controller approved",
        "Released, on the approval of finance-lead, controller",
      );
      expect(await page.locator(".story time").count()).toBe(3);
      await story(sibling, "blocked, and never left");
      await story(expired, "expired");
      await story(denied, "finance-lead denied");
      await page.getByRole("link", { name: "Receipts" }).click();
      await charted(page, "2 ACT, 3 ASK, 2 BLOCK");
      expect(await page.locator(".outcomes li").allTextContents()).toEqual([
        "delivered 2",
        "released 1",
        "denied 1",
        "blocked 2",
        "expired 1",
      ]);
      await page.getByLabel("Outcome", { exact: false }).first().selectOption("blocked");
      await charted(page, "1 ACT, 0 ASK, 1 BLOCK");
    };
    await tellsAll();
    expect(await accessibilityFaults(page)).toEqual([]);
    await story(denied, "A duplicate");
    expect(await accessibilityFaults(page)).toEqual([]);

    await onStore(desk, async (database) => {
      while (await applyRetention(database, { ...gateway.settings.retention, receipt_days: 0, hold_days: 0 }));
    });
    expect((await auditor.get("/v1/approvals")).body.items).toEqual([]);
    await page.reload();
    await tellsAll();
  });

  test("finds an end user's calls, and reads their session as a timeline", async () => {
    const { gateway, auditor } = await incident();
    const page = await signIn(gateway, auditor, "", PHONE);
    await charted(page, "2 ACT, 3 ASK, 2 BLOCK");
    await page.getByLabel("End user").fill("ann");
    await page.keyboard.press("Enter");
    await charted(page, "2 ACT, 3 ASK, 1 BLOCK");

    const { width, height } = await page.locator(".bars").boundingBox();
    await page.locator(".bars").tap({ position: { x: width - 2, y: height / 2 } });
    await sees(page, /M: \d ACT, \d ASK, \d BLOCK$/);
    const fit = (totals) =>
      totals.every(
        (total) => Object.assign(total, { textContent: "888,888" }).scrollWidth <= total.parentElement.clientWidth,
      );
    expect(await page.locator(".totals strong").evaluateAll(fit)).toBe(true);
    expect(await page.locator(".page").evaluate((part) => part.scrollWidth)).toBe(PHONE.viewport.width);

    await results(page).last().scrollIntoViewIfNeeded();
    const place = await results(page).last().boundingBox();
    await results(page).last().tap();
    await page.getByRole("link", { name: "Its session" }).tap();
    const timeline = page.getByRole("list", { name: "Timeline" });
    await sees(timeline, "A duplicate");
    expect(await timeline.locator(".call > :last-child").allTextContents()).toEqual([
      "delivered",
      "released",
      "denied",
      "blocked",
      "blocked",
      "expired",
    ]);
    expect(await accessibilityFaults(page)).toEqual([]);
    await page.goBack();
    await page.goBack();
    await charted(page, "2 ACT, 3 ASK, 1 BLOCK");
    expect(Math.abs((await results(page).last().boundingBox()).y - place.y)).toBeLessThan(1);
  });

  test("secrets are masked on every screen, and only an approver can reveal them", async () => {
    const { gateway, lead, newKey, hold } = await openDesk();
    const [token, password] = [`sk_live_${"Zq7".repeat(10)}`, "Zq7-Zq7!"];
    const call = toolCall("deploy", {
      token,
      database: `postgres://app:${password}@db.example.com/main`,
      secret_access_key: "Zq7x".repeat(10),
      script: `-----BEGIN PRIVATE KEY-----\n${"Zq7x".repeat(16)}\nrm data\n-----END PRIVATE KEY-----`,
    });
    const said = [
      { role: "system", content: `${token} ${"and so on ".repeat(14)}postgres://app:${password}@db.example.com/main` },
      { role: "user", content: `Use ${token}` },
    ];
    const [held] = await hold([call], said, { session_id: "s-1" });
    const auditor = await newKey("audit", ["auditor"]);
    const page = await signIn(gateway, auditor, at(held));
    for (const [path, text] of [
      [at(held), "From the user"],
      ["/#/receipts", "token: •••"],
      [`/#/receipts/${held.id}`, "rm data"],
      ["/#/session?id=s-1", "token: •••"],
    ]) {
      await page.goto(`${gateway.url}/console${path}`);
      await sees(page, text);
      expect(await page.content()).not.toContain("Zq7");
      expect(await button(page, "Reveal").count()).toBe(0);
    }
    expect((await auditor.get(`/v1/approvals/${held.id}/context?reveal=true`)).status).toBe(403);

    const approver = await signIn(gateway, lead, at(held));
    await button(approver, "Exact text").click();
    expect(await approver.content()).not.toContain("Zq7");
    await button(approver, "Reveal").click();
    await sees(approver.locator(".messages"), `Use ${token}`);
    expect(await approver.locator(".arguments pre").textContent()).toBe(held.arguments);
    expect(await rows(approver).textContent()).not.toContain("Zq7");
  });
});
