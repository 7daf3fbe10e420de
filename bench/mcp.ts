// MCP calls a second through the gateway, each judged, signed and committed, beside a proxy that does none of that.
//
//   npm run bench:mcp -- [--store embedded|postgres] [--turns 9] [--seconds 1] [--warm-up 10] [--connections 32]
//
// It needs `opa`. Each proxy has one session, and so one process of the same stdio server.

import { join } from "node:path";
import { parseArgs } from "node:util";
import { packagePath } from "../src/base/package.ts";
import { OWN_HANDSHAKE } from "../src/protocols/mcp/handshake.ts";
import type { FreshStore } from "../test/support/database.ts";
import {
  type Comparison,
  checkReceipts,
  inTurns,
  LOAD_OPTIONS,
  printComparisons,
  type Target,
} from "./support/compare.ts";
import { installed } from "./support/install.ts";
import { expectIn, type Measured } from "./support/load.ts";
import { freePort, type Running, serveOn } from "./support/processes.ts";
import { startServe } from "./support/servers.ts";
import { STORE_OPTION, withStore } from "./support/stores.ts";
import { bearer } from "./support/timings.ts";

const PEER = "mcp-proxy@6.11.8";
const COMMAND = [process.execPath, packagePath("bench/support/mcp-server.js")];

const { values: options } = parseArgs({ options: { store: STORE_OPTION, ...LOAD_OPTIONS } });

let lastId = 0;

/** Opens a session, and gives the calls to send in it. */
async function callsTo(server: Running, path: string, credential: Record<string, string> = {}): Promise<Target> {
  const headers = { ...credential, accept: "application/json, text/event-stream", "content-type": "application/json" };
  const bodyOf = (message: object): string => JSON.stringify({ jsonrpc: "2.0", ...message });
  const post = (message: object) => fetch(server.url + path, { method: "POST", headers, body: bodyOf(message) });
  const opened = await post({ id: 0, method: "initialize", params: OWN_HANDSHAKE });
  expectIn(await opened.text(), '"serverInfo"');
  const session = { "mcp-session-id": opened.headers.get("mcp-session-id") };
  Object.assign(headers, session, { "mcp-protocol-version": OWN_HANDSHAKE.protocolVersion });
  await post({ method: "notifications/initialized" });
  const next = () => {
    const params = { name: "get_order", arguments: { order_id: `A-${++lastId}` } };
    return { path, headers, body: bodyOf({ id: lastId, method: "tools/call", params }) };
  };
  return { server, next, check: (text) => expectIn(text, "has shipped.") };
}

async function startMcpProxy(): Promise<Running> {
  const port = await freePort();
  const entry = join(installed(PEER), "dist/bin/mcp-proxy.mjs");
  const args = [entry, "--host", "127.0.0.1", "--port", String(port), "--server", "stream", "--", ...COMMAND];
  return serveOn(port, args, { env: { NODE_ENV: "production" } });
}

async function measureBoth(store: FreshStore, peer: Target): Promise<Measured[]> {
  const settings = {
    mcp_servers: { orders: { command: COMMAND } },
    profiles: { orders: { mcp_servers: ["orders"], bindings: { "*": {} } } },
  };
  const gateway = await startServe(store, undefined, settings, "bench/mcp-rules");
  try {
    const agent = await gateway.admin.newKey({ principal: "load", roles: ["agent"], profile: "orders" });
    const calls = await callsTo(gateway, "/mcp/orders", bearer(agent));
    const answered = new Set<string>();
    const check = (text: string): void => {
      calls.check(text);
      answered.add(JSON.parse(/"receipt_id":("\w+")/.exec(text)?.[1] ?? "null"));
    };
    const measured = await inTurns([{ ...calls, check }, peer], options);
    await checkReceipts(gateway.admin, answered);
    return measured;
  } finally {
    await gateway.stop();
  }
}

const proxy = await startMcpProxy();
const peerCalls = await callsTo(proxy, "/mcp");
const results: Comparison[] = [];
for (const store of options.store) {
  console.error(`Measuring on ${store}`);
  const [ours, peer] = (await withStore(store, (fresh) => measureBoth(fresh, peerCalls))) as [Measured, Measured];
  results.push({ ...ours, name: "tools/call", store, peer }, { ...peer, name: `  ${PEER}`, store: "" });
}
await proxy.stop();
printComparisons(results, options);
