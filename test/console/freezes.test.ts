import { describe, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { accessibilityFaults, button, executablePath, PHONE, sees, useBrowser } from "./browser.ts";

describe.skipIf(!executablePath)("freezes in a browser", async () => {
  const gateway = await useGateway();
  const signIn = useBrowser();

  test("an admin freezes and unfreezes from a phone, and is told of a wrong name", async () => {
    const page = await signIn(gateway, gateway.admin, "/#/freezes", PHONE);
    const freeze = async (name) => {
      await page.getByLabel("Name", { exact: true }).fill(name);
      await button(page, "Freeze").click();
    };
    await freeze("agnet");
    await sees(page.getByRole("alert"), /agnet/);
    await freeze("agent");
    await sees(page, "Frozen by");
    expect((await gateway.agent.chat({})).status).toBe(403);
    expect(await accessibilityFaults(page)).toEqual([]);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBeLessThanOrEqual(PHONE.viewport.width);
    await button(page, "Unfreeze").click();
    await sees(page, "Nothing is frozen");
    expect((await gateway.agent.chat({})).status).toBe(200);
  });
});
