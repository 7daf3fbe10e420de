// Real Chromium, with a fresh profile for each person who signs in.

import axe from "axe-core";
import { type Browser, chromium } from "playwright-core";
import { afterAll, afterEach, expect } from "vitest";
import { program } from "../support/needs.ts";

// The headless shell first: it takes a fraction of the time, since it draws no window of its own for each profile.
export const executablePath = program("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome");
export const PHONE = { viewport: { width: 375, height: 720 }, hasTouch: true, isMobile: true };

/** Every test also fails on a script error, a breach of the content policy or a request to another origin. */
export function useBrowser() {
  let launched: Promise<Browser> | undefined;
  const contexts = [];
  const faults = [];
  afterEach(async () => {
    await Promise.all(contexts.splice(0).map((context) => context.close()));
    expect(faults.splice(0)).toEqual([]);
  });
  afterAll(async () => (await launched)?.close());

  /** `path` may be a whole address. `prepare` is given the page before it loads. */
  return async function signIn({ url }, { key }, path = "", { prepare = undefined, ...options } = {}) {
    launched ??= chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    const context = await (await launched).newContext(options);
    contexts.push(context);
    const page = await context.newPage();
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (line) => /Content Security Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
    await prepare?.(page);
    await page.goto(path.startsWith("http") ? path : `${url}/console${path}`);
    await page.getByLabel("Key").fill(key);
    await page.keyboard.press("Enter");
    return page;
  };
}

export const button = (page, name) => page.getByRole("button", { name, exact: true });
export const rows = (page) => page.getByRole("region", { name: "Queue" }).getByRole("link");
export const openHold = (page) => page.getByRole("article", { name: "Hold" });
export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const at = ({ id }) => `/#/holds/${id}`;

/** What axe finds on the page as it is, in both themes. */
export async function accessibilityFaults(page) {
  await page.evaluate(axe.source);
  const found = [];
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate("axe.run({ preload: false })");
    found.push(...violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme}, ${id}: ${html}`)));
  }
  return found;
}
