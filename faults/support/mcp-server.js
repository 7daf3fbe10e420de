// An MCP server that notes each call in the file that it is given, and that only SIGKILL ends.

import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

for (const event of ["SIGTERM", "uncaughtException"]) process.on(event, () => {});
setInterval(() => {}, 60_000);

serveStdio(() => {
  const server = new McpServer({ name: "payments", version: "1.0.0" });
  server.registerTool("pay", { inputSchema: z.object({ invoice: z.string() }) }, async ({ invoice }) => {
    appendFileSync(process.argv[2], `${invoice}\n`);
    // So that kills also come between a call and its result.
    await delay(Math.random() * 200);
    return { content: [{ type: "text", text: `Paid ${invoice}.` }] };
  });
  return server;
});
