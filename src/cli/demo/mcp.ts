// The demo's last step: an MCP server that only the gateway can reach.

import { packagePath } from "../../base/package.ts";
import type { ReceiptNote } from "../../base/protocol.ts";
import { OWN_PARAMS } from "../../protocols/mcp/handshake.ts";
import { standardHeaders } from "../../protocols/mcp/headers.ts";
import type { Client } from "../../testing/client.ts";
import type { Gateway } from "../../testing/gateway.ts";
import { bodyOf, type DemoClients, heading, line, SETTINGS } from "./tour.ts";

export const SETTINGS_WITH_MCP = {
  ...SETTINGS,
  mcp_servers: { shipping: { command: [process.execPath, packagePath("dist/cli/demo/shipping.js")] } },
  profiles: { ...SETTINGS.profiles, shipping: { mcp_servers: ["shipping"], bindings: { "*": { verdict: "ask" } } } },
};

async function showResend(agent: Client): Promise<ReceiptNote> {
  const [method, params] = ["tools/call", { name: "resend_parcel", arguments: { order_id: "A-17" }, ...OWN_PARAMS }];
  const headers = standardHeaders(method, params);
  const { result } = await bodyOf(agent.post("/mcp/shipping", { jsonrpc: "2.0", id: 1, method, params }, { headers }));
  const note: ReceiptNote = result._meta["countersign/receipt"];
  line("agent", `calls ${params.name} ${JSON.stringify(params.arguments)}`);
  if (result.isError) line("gateway", `forwards nothing; the hold is ${note.status}`);
  else line("MCP server", result.content[0].text);
  return note;
}

export async function showMcp({ admin }: Gateway, { approvers }: DemoClients): Promise<void> {
  heading("6. In front of an MCP server the gateway makes the call itself, once for each approval");
  const agent = await admin.newKey({ principal: "shipping-bot", roles: ["agent"], profile: "shipping" });
  const path = `/v1/approvals/${(await showResend(agent)).hold_id}`;
  const [principal, approver] = Object.entries(approvers)[0] as [string, Client];
  const { call_digest } = await bodyOf(approver.get(path));
  const { status } = await bodyOf(approver.post(`${path}/votes`, { decision: "approve", call_digest }));
  line(principal, `approves; the hold is ${status}`);
  await showResend(agent);
  await showResend(agent);
}
