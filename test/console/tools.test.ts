import { expect, test } from "vitest";
import { callReply } from "../../src/testing/index.ts";
import { agentOf, eventually, functionTool } from "../rollout/support.ts";
import { useGateway } from "../support/gateway.ts";
import { accessibilityFaults, executablePath, sees, useBrowser } from "./browser.ts";

const gateway = await useGateway({ profiles: { watch: { mode: "observe" } } });
const signIn = useBrowser();

test.skipIf(!executablePath)("the Tools page shows each tool as text, and leads to its receipts", async () => {
  const agent = await agentOf(gateway, "support", "watch");
  const description = "<img src=x onerror=alert(1)> Refunds an order.";
  gateway.model.reply(callReply("issue_refund", { order_id: "A1" }), callReply("issue_refund"));
  await agent.chat({ tools: [functionTool("issue_refund", { order_id: {} }, description), functionTool("get_order")] });
  await agent.chat({ functions: [{ name: "issue_refund" }] });
  const countOf = async (path) => (await gateway.admin.get(path)).body.items.length;
  await eventually(async () => [await countOf("/v1/tools"), await countOf("/v1/tools/unjudged")]).toEqual([2, 1]);

  const page = await signIn(gateway, gateway.admin);
  await page.getByRole("link", { name: "Tools" }).click();
  await sees(page, "1 request could not be judged");
  await page.locator("summary", { hasText: "issue_refund" }).click();
  for (const text of [description, "1 ASK", "support", "order_id"]) await sees(page, text);
  expect(await accessibilityFaults(page)).toEqual([]);
  await page.getByRole("link", { name: "See its receipts" }).click();
  await page.getByRole("list", { name: "Receipts" }).getByRole("link").click();
  await sees(page, "observe, so the verdict had no effect");
});
