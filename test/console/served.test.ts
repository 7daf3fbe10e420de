// The console of a gateway in a process of its own, which has a webhook and can crash.

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { startModel } from "../../src/testing/model.ts";
import { callReply } from "../../src/testing/script.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { spawnServe } from "../support/command.ts";
import { freshStore } from "../support/database.ts";
import { at, button, executablePath, openHold, sees, useBrowser } from "./browser.ts";

const signIn = useBrowser();

describe.skipIf(!executablePath)("a served console", () => {
  const gateway = { url: "" };
  const admin = new Client(gateway, `cs_${"a".repeat(40)}`);
  const receiver = createServer();
  let [store, model, child] = [];

  async function serve() {
    const port = gateway.url ? new URL(gateway.url).port : "0";
    const place = { COUNTERSIGN_PORT: port, COUNTERSIGN_GRPC_PORT: "0", COUNTERSIGN_DATA_DIR: store.dataDir };
    const env = { ...place, DATABASE_URL: store.url, COUNTERSIGN_ADMIN_KEY: admin.key };
    child = spawnServe({ cwd: store.dataDir, env, stdio: ["ignore", "pipe", "ignore"] });
    for await (const line of createInterface(child.stdout)) {
      gateway.url = /listening on (http\S+)/.exec(line)?.[1];
      if (gateway.url) return;
    }
  }
  const crash = () => child.kill("SIGKILL") && once(child, "close");

  /** Gives the event of the hold that it opens. */
  async function propose(profile, terms) {
    const agent = await admin.newKey({ principal: "bot", roles: ["agent"], profile });
    const delivered = once(receiver, "approval.pending");
    model.reply(callReply("pay", { amount: 321 }));
    agent.chat({ tools: [{ type: "function", function: { name: "pay" } }], metadata: { terms } }).catch(() => {});
    return (await delivered)[0];
  }
  const approver = (principal, group) => admin.newKey({ principal, roles: ["approver"], groups: [group] });

  beforeAll(async () => {
    [store, model] = [await freshStore(), await startModel()];
    receiver.on("request", async (request, response) => {
      const { type, data } = await json(request);
      response.end();
      receiver.emit(type, data);
    });
    await once(receiver.listen(0, "127.0.0.1"), "listening");
    const bindings = { "*": { policy_key: "payments" } };
    const settings = {
      upstreams: { default: { url: model.url } },
      rules: { bundle: fixtureBundle("terms") },
      profiles: { prompt: { bindings, user_messages: "untrusted" }, patient: { bindings, wait_seconds: 120 } },
      webhooks: [{ url: `http://127.0.0.1:${receiver.address().port}`, secret: `whsec_${btoa("s".repeat(32))}` }],
    };
    writeFileSync(join(store.dataDir, "countersign.yaml"), JSON.stringify(settings));
    await serve();
  }, 120_000);
  afterAll(async () => {
    await crash();
    receiver.close();
    await model.close();
    await store.remove();
  });

  test("a webhook's link leads through sign-in to its hold, which leaves For me once my group's term is met", async () => {
    const terms = ["finance", "legal"].map((group) => ({ quorum: 1, group }));
    const { url } = await propose("prompt", terms);
    const page = await signIn(gateway, await approver("lead", "finance"), url);
    await sees(openHold(page), /^321$/);
    await sees(openHold(page), "they vouch for nothing");
    await button(page, "Approve").click();
    await sees(openHold(page), "lead approved");

    await sees(await signIn(gateway, await approver("deputy", "finance")), "Nothing needs your vote");
    const counsel = await approver("counsel", "legal");
    expect((await counsel.get("/v1/approvals/count?mine=true")).body).toEqual({ count: 1, exact: true });
  });

  test("a caller is no longer shown to wait after a crash", { timeout: 120_000 }, async () => {
    const held = await propose("patient", [{ quorum: 1 }]);
    const page = await signIn(gateway, await approver("watcher", "finance"), at(held));
    await sees(page, "Caller is waiting");
    await crash();
    await serve();
    await sees(page, "Caller is not waiting");
  });
});
