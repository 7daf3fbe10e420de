// A stdio server of the revisions with a handshake, whose tools each go wrong in one way. It ignores the end of its
// input and SIGTERM if its second argument is `stubborn`, and then also has a child that does.

import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

const [folder, manner] = process.argv.slice(2);
const write = (text) => process.stdout.write(text);
const send = (message) => write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const forever = (step) => setInterval(() => Array.from({ length: 100 }, step), 1);

let child;
if (manner === "stubborn") {
  process.on("SIGTERM", () => {});
  setInterval(() => {}, 1000);
  child = spawn("sh", ["-c", "trap '' TERM; sleep 600"], { stdio: "ignore" }).pid;
}

const tools = {
  read: (id) => send({ id, result: { content: [] } }),
  exact: (id, line) => write(`{"jsonrpc":"2.0","id":"${id}","result":{"content":[],"got":${line}}}\n`),
  die: () => process.exit(3),
  hang() {},
  garble: () => write("this is not JSON\n"),
  misshape: (id) => send({ id, result: 7 }),
  swell: (id) => send({ id, result: { content: [{ type: "text", text: "x".repeat(2_000_000) }] } }),
  ramble: () => forever(() => write("x".repeat(1000))),
  chatter: () => forever(() => send({ method: "notifications/message", params: { level: "info", data: "more" } })),
};

write("Starting the server\n");
createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (method === "initialize") {
    const serverInfo = { name: "faulty", version: "1.0.0" };
    send({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: "object" } })) } });
  } else if (method === "tools/call") {
    appendFileSync(join(folder, "calls.jsonl"), `${JSON.stringify({ pid: process.pid, child, ...params })}\n`);
    tools[params.name](id, line);
  } else if (id !== undefined) send({ id, error: { code: -32601, message: "Method not found" } });
});
