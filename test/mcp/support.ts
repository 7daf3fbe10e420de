// MCP servers for a gateway to stand in front of, and clients for it.

import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { decodeJwt } from "jose";
import { afterAll, expect, onTestFinished } from "vitest";
import { httpHandler } from "./http-handler.js";
import { createServer } from "./server.js";

export const STATELESS = "2026-07-28";
export const ERAS = ["handshake", "stateless"];

/** For `expect.poll`, on a busy machine. */
export const PATIENT = { timeout: 25_000, interval: 100 };

/** A server's folder: what has reached it, and what it is to offer. */
function useFolder() {
  const folder = mkdtempSync(join(tmpdir(), "countersign-mcp-"));
  const log = join(folder, "calls.jsonl");
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const all = () =>
    existsSync(log)
      ? readFileSync(log, "utf8")
          .trim()
          .split("\n")
          .map((line) => JSON.parse(line))
      : [];
  return {
    folder,
    all,
    /** The calls whose argument `text` is this one. */
    callsWith: (text) => all().filter((call) => call.arguments?.text === text),
    describe: (descriptions) => writeFileSync(join(folder, "state.json"), JSON.stringify({ descriptions })),
  };
}

export function useStdioServer(file = "server.js", ...more) {
  const place = useFolder();
  const command = [process.execPath, fileURLToPath(new URL(file, import.meta.url)), place.folder, ...more];
  return { ...place, settings: { command } };
}

export async function useListener(handle) {
  const listener = createHttpServer(handle).listen(0, "127.0.0.1");
  await once(listener, "listening");
  afterAll(() => listener.close().closeAllConnections());
  return `http://127.0.0.1:${listener.address().port}/mcp`;
}

/** `onRequest` is called before the server reads each request. */
export async function useHttpServer(onRequest = () => {}) {
  const place = useFolder();
  const { handle, sessions, notify } = httpHandler((era) => createServer(place.folder, era));
  const url = await useListener((request, response) => {
    onRequest();
    return handle(request, response);
  });
  const settings = { url, headers: { Authorization: "Bearer operator" } };
  return { ...place, sessions, notify, settings };
}

/** The official client. It is closed, with its session, when the test ends. */
export async function connect(gateway, { key }, server, { era = "handshake", headers = {}, ...options } = {}) {
  const mode = { handshake: "legacy", stateless: { pin: STATELESS } }[era] ?? era;
  const client = new Client({ name: "test", version: "1.0.0" }, { versionNegotiation: { mode }, ...options });
  const transport = new StreamableHTTPClientTransport(new URL(`${gateway.url}/mcp/${server}`), {
    requestInit: { headers: { authorization: `Bearer ${key}`, ...headers } },
  });
  await client.connect(transport);
  onTestFinished(async () => {
    await transport.terminateSession().catch(() => {});
    await client.close();
  });
  return client;
}

export const call = (client, name, text = undefined, options = undefined) =>
  client.callTool({ name, arguments: text === undefined ? {} : { text } }, options);

export const textOf = (result) => result.content[0].text;
export const noteOf = (result) => result._meta["countersign/receipt"];

let lastId = 0;

export const rpc = (method, params = {}) => ({ jsonrpc: "2.0", id: ++lastId, method, params });

/** A session with no SDK in between, for requests that no SDK would send. */
export async function openSession(agent, server, capabilities = {}) {
  const path = `/mcp/${server}`;
  const clientInfo = { name: "test", version: "1.0.0" };
  const opened = await agent.post(path, rpc("initialize", { protocolVersion: "2025-11-25", capabilities, clientInfo }));
  expect(opened.body).toHaveProperty("result");
  const own = { "mcp-session-id": opened.headers.get("mcp-session-id") };
  const post = (body, { headers = {}, from = agent, ...options } = {}) =>
    from.post(path, body, { headers: { ...own, ...headers }, ...options });
  const callTool = (name, text, options) => post(rpc("tools/call", { name, arguments: { text } }), options);
  return { path, headers: own, post, call: callTool };
}

/** The body and headers of a call in the stateless revision. */
export function statelessCall(name, given, more = {}) {
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": STATELESS,
    "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
  };
  const headers = { "mcp-protocol-version": STATELESS, "mcp-method": "tools/call", "mcp-name": name };
  return { body: rpc("tools/call", { name, arguments: given, _meta, ...more }), headers };
}

export async function vote(approver, id, decision = "approve", comment = undefined) {
  const { call_digest } = (await approver.get(`/v1/approvals/${id}`)).body;
  expect((await approver.post(`/v1/approvals/${id}/votes`, { decision, call_digest, comment })).status).toBe(200);
}

export const exportOf = async (admin) => (await admin.fetch("GET", "/v1/receipts/export")).text();

export async function ledgerOf(admin) {
  const lines = (await exportOf(admin))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return lines.filter(({ type }) => type === "entry").map(({ jws }) => decodeJwt(jws));
}

/** The statuses in the ledger of the latest call of that tool. */
export async function resultsOf(admin, tool) {
  const [receipt] = (await admin.get(`/v1/receipts?tool=${tool}&limit=1`)).body.items;
  const entries = await ledgerOf(admin);
  return entries
    .filter((entry) => entry.kind === "result" && entry.receipt_id === receipt.id)
    .map(({ status }) => status);
}

/** A process that has ended, and that nothing has reaped yet, is not running. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
