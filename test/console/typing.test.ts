import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { deferred } from "../models/schedule.ts";
import { refund, useDesk } from "../support/desk.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { button, executablePath, openHold, rows, sees, useBrowser } from "./browser.ts";

allowLongRuns();

const openDesk = await useDesk();
const signIn = useBrowser();

/** Two holds, with the first open and ready for a vote. `votes` gathers those that the page sends. */
async function openFirst() {
  const desk = await openDesk();
  const [[first], [second]] = [await desk.hold([refund(201)]), await desk.hold([refund(202)])];
  const page = await signIn(desk.gateway, desk.lead, `/#/holds/${first.id}`);
  const votes = [];
  page.on("request", (request) => request.url().endsWith("/votes") && votes.push(request.postDataJSON()));
  await rows(page).nth(1).waitFor();
  await button(page, "Approve").click({ trial: true });
  return { ...desk, page, votes, first, second };
}

/** Keeps the page from reading a hold until the function that it gives is called. */
async function delayReading(page, { id }) {
  const { promise, resolve } = deferred();
  await page.route(`**/v1/approvals/${id}`, (route) => promise.then(() => route.continue()));
  return resolve;
}

describe.skipIf(!executablePath)("typing in the console", () => {
  test("no sentence casts a vote, wherever the focus is, even with Enter after it", async () => {
    const { page, votes, read, first } = await openFirst();
    // Each key is timed by the test, so that a slow machine makes no pause in a sentence.
    const keyboard = await page.context().newCDPSession(page);
    let timestamp = Date.now() / 1000;
    const press = async (key, gap) => {
      timestamp += gap;
      const named = { Enter: 13, Escape: 27, " ": 32 }[key];
      const text = { Enter: "\r", Escape: undefined }[key] ?? (key.length === 1 ? key : undefined);
      const event = { key, timestamp, windowsVirtualKeyCode: named ?? key.toUpperCase().charCodeAt(0) };
      await keyboard.send("Input.dispatchKeyEvent", { ...event, type: "keyDown", text });
      await keyboard.send("Input.dispatchKeyEvent", { ...event, type: "keyUp" });
    };
    const sentence = fc.string({ unit: fc.constantFrom(..."aaaddkr  etAé."), minLength: 2, maxLength: 10 });
    const castsNone = async (text, focus, gap) => {
      await press("Escape", 10);
      await (focus ? button(page, focus) : openHold(page).getByRole("heading", { level: 1 })).focus();
      for (const key of [...text, "Enter"]) await press(key, gap);
      expect(votes).toEqual([]);
    };
    const focus = fc.constantFrom(undefined, "Approve", "Deny");
    const examples = [
      ["a report", undefined, 0.1],
      ["ok to pay", undefined, 0.1],
      ["bad data", undefined, 1.5],
      ["dad", undefined, 0.2],
      ["  ", "Approve", 0.1],
    ];
    await fc.assert(fc.asyncProperty(sentence, focus, fc.constantFrom(0.02, 0.3), castsNone), {
      ...runs(40),
      examples,
    });
    await sees(page, "Typing casts no vote");

    await press("Escape", 10);
    for (const key of ["d", "Enter"]) await press(key, 0.1);
    await sees(page, "The hold is denied.");
    expect((await read(first.id)).votes).toHaveLength(1);
  });

  test("a comment that moves on to the next hold does not approve it", async () => {
    const { page, votes } = await openFirst();
    await page.keyboard.type("just");
    await sees(openHold(page), /^202$/);
    await button(page, "Approve").click({ trial: true });
    await page.keyboard.type(" a report");
    await page.keyboard.press("Enter");
    await page.evaluate(() => fetch("icon.svg"));
    expect(votes).toEqual([]);
  });

  test("a comment begun before the hold has loaded is kept whole, with that hold", async () => {
    const { page, second } = await openFirst();
    const load = await delayReading(page, second);
    await page.keyboard.type("jcjust a ");
    load();
    await sees(openHold(page), /^202$/);
    await button(page, "Approve").click({ trial: true });
    await page.keyboard.type("check");
    expect(await page.getByLabel("Comment").inputValue()).toBe("just a check");
  });

  test("a vote that comes too soon is ignored, and the page says so", async () => {
    const { page, votes, second } = await openFirst();
    const load = await delayReading(page, second);
    for (const key of ["j", "Escape", "a", "Enter"]) await page.keyboard.press(key);
    load();
    await sees(openHold(page), /^202$/);
    await sees(page, "too soon");
    expect(votes).toEqual([]);
    await button(page, "Approve").click();
    await sees(page, "You approved this call.");
  });
});
