// The demo's MCP server, which the gateway runs as a process. It only counts what reaches it.

import { fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const inputSchema = fromJsonSchema<{ order_id: string }>({
  type: "object",
  properties: { order_id: { type: "string" } },
  required: ["order_id"],
});

let calls = 0;

serveStdio(() => {
  const server = new McpServer({ name: "shipping", version: "1.0.0" });
  server.registerTool("resend_parcel", { inputSchema }, ({ order_id }) => ({
    content: [{ type: "text", text: `Sent ${order_id} again. Calls that have reached this server: ${++calls}.` }],
  }));
  return server;
});
