// What reaches an MCP server.

import type { JsonObject } from "../../../base/json/value.ts";
import { texts } from "../../arbitraries/schemas.ts";
import type { Client } from "../../client.ts";
import { received } from "../../received.ts";
import { ensure, ensureSame, type PropertyCase } from "../case.ts";
import { MCP_PEER, MCP_REVISION, MCP_TOOLS } from "../mcp-server.ts";
import { property } from "../property.ts";
import { NAME } from "../settings.ts";

interface McpCall {
  /** How often it reached the server. */
  arrivals: number;
  result?: { isError?: boolean; _meta?: { "countersign/receipt"?: { receipt_id: string } } };
}

/** In a session of its own. Undefined if the gateway offers this key no such server. */
export async function callOverMcp(
  trial: PropertyCase,
  client: Client,
  name: string,
  args: JsonObject = {},
): Promise<McpCall | undefined> {
  const headers: Record<string, string> = { accept: "application/json, text/event-stream" };
  const post = (message: JsonObject) =>
    trial.send(client, `POST /mcp/${NAME}`, { jsonrpc: "2.0", ...message }, { headers });
  const hello = { protocolVersion: MCP_REVISION, capabilities: {}, clientInfo: MCP_PEER };
  const opened = await post({ id: 1, method: "initialize", params: hello });
  if (opened.status === 403 || opened.status === 404) return undefined;
  const session = opened.headers.get("mcp-session-id");
  ensure(session, "the answer to initialize has no Mcp-Session-Id");
  Object.assign(headers, { "mcp-session-id": session, "mcp-protocol-version": MCP_REVISION });
  await post({ method: "notifications/initialized" });
  const stub = trial.deployment.stub(trial.id, {});
  try {
    const answer = await post({
      id: 2,
      method: "tools/call",
      params: { name, arguments: { ...args, case: trial.id } },
    });
    await trial.send(client, `DELETE /mcp/${NAME}`, undefined, { headers });
    const { result } = received(answer).values.at(-1) as Pick<McpCall, "result">;
    return { arrivals: stub.arrivals, result };
  } finally {
    trial.deployment.forget(trial.id);
  }
}

export const forwarding = property({
  name: "an MCP call reaches its server once if it is ACT, and otherwise never",
  needs: "reference",
  situations: ["ACT", "ASK", "BLOCK"].map((verdict) => `an MCP call that is ${verdict}`),
  cases: texts(),
  async check(note, trial) {
    for (const name of MCP_TOOLS) {
      const call = await callOverMcp(trial, trial.deployment.clients.reference as Client, name, { note });
      if (!call) return;
      const receipt_id = call.result?._meta?.["countersign/receipt"]?.receipt_id;
      ensure(receipt_id, `the answer to the MCP call ${name} names no receipt`);
      const receipt = await trial.receipt(receipt_id);
      const { verdict } = receipt;
      trial.judged.push(receipt);
      ensureSame(`how often a call that is ${verdict} reached the server`, call.arrivals, verdict === "ACT" ? 1 : 0);
      ensureSame("whether its result is an error", call.result?.isError === true, verdict !== "ACT");
      trial.met(`an MCP call that is ${verdict}`);
    }
  },
});
