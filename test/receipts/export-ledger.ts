// Fills a gateway's ledger, and reads and changes it behind the gateway's back.

import { createLog } from "../../src/base/log.ts";
import { openDatabase } from "../../src/store/database.ts";

export const PROFILES = { default: { mode: "hold", bindings: { "*": { policy_key: "support" } } } };

export const newAgent = (gateway, tenant = undefined) =>
  gateway.admin.newKey({ principal: "agent", roles: ["agent"], profile: "default", tenant });

/** `calls` are `[tool, arguments]`. Gives their receipts' ids. */
export async function judge(agent, calls) {
  const tools = [...new Set(calls.map(([name]) => name))].map((name) => ({ function: { name } }));
  const tool_calls = calls.map(([name, args], at) => ({ id: `c${at}`, function: { name, arguments: args } }));
  const { status, body, text } = await agent.post("/v1/tool-calls/assess", { tools, tool_calls });
  if (status !== 200) throw new Error(text);
  return body.calls.map(({ receipt_id }) => receipt_id);
}

export const exportOf = async (client) => (await client.fetch("GET", "/v1/receipts/export")).text();

/** Restarts the gateway, which begins a new chain, and runs the statements while it is down. */
export function inTheDatabase(gateway, statements, changes = {}) {
  return gateway.restart(changes, async () => {
    const { database_url: url, data_dir: dataDir } = gateway.settings;
    const database = await openDatabase({ url, dataDir, log: createLog("silent") });
    try {
      for (const statement of statements) await database.db.execute(statement);
    } finally {
      await database.close();
    }
  });
}
