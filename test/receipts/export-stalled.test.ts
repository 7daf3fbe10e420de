import { expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { exportLedger } from "../../src/receipts/export.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { useGateway } from "../support/gateway.ts";
import { judge, newAgent, PROFILES } from "./export-ledger.ts";

const gateway = await useGateway({ profiles: PROFILES, shutdown: { drain_seconds: 1 } });
const agent = await newAgent(gateway);
// More than the sockets between the two ends can hold.
for (let batch = 0; batch < 4; batch++) await judge(agent, Array(4).fill(["any", { text: "x".repeat(700_000) }]));

test("shutdown cuts off an export that nobody reads", async () => {
  const response = await gateway.admin.fetch("GET", "/v1/receipts/export");
  await gateway.restart();
  await expect(response.text()).rejects.toThrow();
});

test("an export reads no further than its reader has taken", () =>
  gateway.restart({}, async () => {
    const { database_url: url, data_dir: dataDir } = gateway.settings;
    const database = await openDatabase({ url, dataDir, log: createLog("silent") });
    try {
      let erased = false;
      let text = "";
      for await (const piece of await exportLedger(database.db, await Signer.open(gateway.settings), "default")) {
        text += piece;
        if (erased || !piece.includes("xxxx")) continue;
        await database.db.execute("update ledger set details = null, input = null");
        erased = true;
      }
      expect(text.split("\n").filter((line) => line.includes("x".repeat(1000)))).toHaveLength(2);
    } finally {
      await database.close();
    }
  }));
