// The scripted MCP server of a run. Its tools do nothing, and each is named after the verdict that it should get.

import type { JsonObject } from "../../base/json/value.ts";
import type { ScriptedModel } from "../model.ts";

export const MCP_TOOLS = ["act", "ask", "block"] as const;
export const MCP_REVISION = "2025-06-18";
export const MCP_PEER = { name: "conform", version: "1" };

export function mcpServer(onCall: (args: JsonObject) => void): ScriptedModel["mcp"] {
  const results = new Map<string, (params: { arguments?: JsonObject }) => JsonObject>([
    ["initialize", () => ({ protocolVersion: MCP_REVISION, capabilities: { tools: {} }, serverInfo: MCP_PEER })],
    ["ping", () => ({})],
    ["tools/list", () => ({ tools: MCP_TOOLS.map((name) => ({ name, inputSchema: { type: "object" } })) })],
    [
      "tools/call",
      (params) => {
        onCall(params.arguments ?? {});
        return { content: [{ type: "text", text: "Done." }] };
      },
    ],
  ]);
  return ({ body: { id, method, params = {} } }) => {
    if (id === undefined) return { status: method ? 202 : 405 };
    const result = results.get(method)?.(params);
    return {
      body: { jsonrpc: "2.0", id, ...(result ? { result } : { error: { code: -32601, message: "No such method" } }) },
    };
  };
}
