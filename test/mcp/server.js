// An MCP server on the official SDK, in both kinds of revision. It writes each call that reaches it to `calls.jsonl` in
// its folder, and reads what to offer from `state.json` there.

import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { inputRequired, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const NAMES = ["read", "write", "drop", "fail", "report", "hang", "ask", "sample", "roots", "env", "announce"];
const CONFIRM = { message: "Sure?", requestedSchema: { type: "object", properties: { sure: { type: "boolean" } } } };
const inputSchema = {
  type: "object",
  properties: { text: { type: "string" }, region: { type: "string", "x-mcp-header": "Region" } },
};

const said = (value) => ({
  content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value) }],
});

function stateIn(folder) {
  const file = join(folder, "state.json");
  return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
}

/** Like most programs, a process with this variable offers the same tools for as long as it runs. */
const stateAtStart = process.env.FIXED_TOOLS ? stateIn(process.argv[2]) : undefined;

export function createServer(folder, era) {
  const capabilities = { tools: { listChanged: true }, resources: { subscribe: true }, prompts: {}, logging: {} };
  const server = new Server({ name: "test", version: "1.0.0" }, { capabilities });
  const note = (entry) =>
    appendFileSync(join(folder, "calls.jsonl"), `${JSON.stringify({ pid: process.pid, ...entry })}\n`);

  server.setRequestHandler("tools/list", ({ params }) => {
    const { descriptions = {} } = stateAtStart ?? stateIn(folder);
    const names = [...new Set([...NAMES, ...Object.keys(descriptions)])];
    const tools = names.map((name) => ({ name, description: descriptions[name] ?? `Does ${name}.`, inputSchema }));
    return params?.cursor ? { tools: tools.slice(4) } : { tools: tools.slice(0, 4), nextCursor: "rest" };
  });

  const tools = {
    fail: () => ({ ...said("It broke."), isError: true }),
    async report({ notify, _meta }) {
      await notify({
        method: "notifications/progress",
        params: { progressToken: _meta?.progressToken, progress: 1, total: 2 },
      });
      if (era === "legacy")
        await notify({ method: "notifications/message", params: { level: "info", data: "halfway" } });
      return said("reported");
    },
    hang: ({ signal }) => new Promise(() => signal.addEventListener("abort", () => note({ name: "cancelled" }))),
    async ask({ send, inputResponses, requestState }) {
      if (era === "legacy") return said(await send({ method: "elicitation/create", params: CONFIRM }));
      if (inputResponses && requestState() === "asked") return said(inputResponses.confirm);
      return inputRequired({ inputRequests: { confirm: inputRequired.elicit(CONFIRM) }, requestState: "asked" });
    },
    async sample({ send }) {
      const params = { messages: [{ role: "user", content: { type: "text", text: "Hi" } }], maxTokens: 9 };
      return said((await send({ method: "sampling/createMessage", params })).content.text);
    },
    roots: () => said(Object.keys(server.getClientCapabilities() ?? {})),
    env: () => said(process.env),
    async announce() {
      await server.sendToolListChanged();
      return said("announced");
    },
  };
  server.setRequestHandler("tools/call", ({ params }, { mcpReq, http }) => {
    note({ ...params, headers: http?.req && Object.fromEntries(http.req.headers) });
    return tools[params.name]?.(mcpReq) ?? said(params.arguments?.text ?? "done");
  });
  server.setRequestHandler("resources/list", () => ({ resources: [{ uri: "note://a", name: "a" }] }));
  server.setRequestHandler("resources/read", ({ params: { uri } }) => {
    note({ name: "resources/read", uri });
    return { contents: [{ uri, text: "A note." }] };
  });
  server.setRequestHandler("prompts/get", () => {
    note({ name: "prompts/get" });
    return { messages: [] };
  });
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  serveStdio(({ era }) => createServer(process.argv[2], era), { legacy: process.argv[3] ?? "serve" });
}
