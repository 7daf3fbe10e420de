// A stdio MCP server on the official SDK, whose one tool answers at once.

import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

serveStdio(() => {
  const server = new McpServer({ name: "orders", version: "1.0.0" });
  server.registerTool("get_order", { inputSchema: z.object({ order_id: z.string() }) }, ({ order_id }) => ({
    content: [{ type: "text", text: `Order ${order_id} has shipped.` }],
  }));
  return server;
});
