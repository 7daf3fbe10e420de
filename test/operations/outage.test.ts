import { expect, onTestFinished, test } from "vitest";
import { startGateway } from "../../src/testing/gateway.ts";
import { proxyTo } from "../store/proxy.ts";
import { freshPostgres } from "../support/database.ts";
import { postgresUrl } from "../support/needs.ts";

test.skipIf(!postgresUrl())(
  "while the database is away, a known auditor's key still scrapes, and no more",
  async () => {
    const store = await freshPostgres();
    onTestFinished(store.remove);
    const proxy = await proxyTo(store.url, 5432);
    onTestFinished(proxy.close);
    const gateway = await startGateway({ settings: { database_url: proxy.url, data_dir: store.dataDir } });
    onTestFinished(gateway.close);
    const [auditor, revoked] = await Promise.all(
      ["monitor", "former"].map((principal) => gateway.admin.newKey({ principal, roles: ["auditor"] })),
    );
    const scraped = async () => (await auditor.get("/metrics")).text;
    for (const key of [auditor, revoked]) expect((await key.get("/metrics")).text).toContain("countersign_holds{");
    expect((await gateway.admin.send("DELETE", `/v1/keys/${revoked.id}`)).status).toBeLessThan(300);

    proxy.stop();
    // By then no cache has the key.
    await expect.poll(async () => (await auditor.get("/v1/clock")).status, { timeout: 20_000 }).toBe(503);
    const away = await scraped();
    expect(away).toContain("countersign_database_up 0");
    expect(away).toContain("countersign_requests_total{");
    expect(away).not.toContain("countersign_holds");
    for (const key of [revoked, gateway.agent]) expect((await key.get("/metrics")).status).toBeGreaterThan(400);
    proxy.resume();
    await expect.poll(scraped, { timeout: 20_000 }).toContain("countersign_database_up 1");
  },
);
