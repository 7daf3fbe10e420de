// `npm run conformance:mcp`: runs the official MCP conformance suite against a server, directly and through the
// gateway, and fails if the gateway makes a difference. It needs Node 22 or later.

import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { createServer as createHttpServer, type RequestListener, request as send } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { localhostOriginValidation } from "@modelcontextprotocol/node";
import { parse } from "yaml";
import { installed } from "../../bench/support/install.ts";
import { packagePath } from "../../src/base/package.ts";
import { table } from "../../src/cli/output.ts";
import { startGateway } from "../../src/testing/gateway.ts";
import { httpHandler } from "../../test/mcp/http-handler.js";
import { createServer } from "./server.js";

if (Number.parseInt(process.versions.node, 10) < 22) {
  console.error("The MCP conformance suite needs Node 22 or later.");
  process.exit(1);
}

const SUITE = installed("@modelcontextprotocol/conformance@0.2.0-alpha.12");
const REVISIONS = ["2025-11-25", "2026-07-28"];

interface Check {
  id: string;
  status: string;
  errorMessage?: string;
}

/** By scenario. */
type Results = Map<string, Check[]>;

const failuresIn = (checks: Check[] = []): Check[] => checks.filter(({ status }) => status === "FAILURE");
const passes = (checks: Check[] = []): boolean =>
  failuresIn(checks).length === 0 && checks.some(({ status }) => status === "SUCCESS");

async function listen(handle: RequestListener): Promise<string> {
  const listener = createHttpServer(handle).listen(0, "127.0.0.1");
  await once(listener, "listening");
  return `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
}

/** Lets a session's stream be resumed. */
function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message })),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[last - 1];
      for (let at = Number(last); at < events.length; at++) {
        if (events[at].stream === stream) await send(String(at + 1), events[at].message);
      }
      return stream;
    },
  };
}

async function runSuite(url: string, revision: string): Promise<Results> {
  const folder = mkdtempSync(join(tmpdir(), "countersign-conformance-"));
  const args = [join(SUITE, "dist/index.js"), "server", "--url", url, "--requirements", revision, "-o", folder];
  try {
    // Its exit code says only whether every scenario passed.
    const errors = await new Promise((resolve) => {
      const options = { cwd: folder, env: { HOME: folder }, maxBuffer: 1e8 };
      execFile(process.execPath, args, options, (_error, _output, errors) => resolve(errors));
    });
    const runs = readdirSync(folder).filter((run) => existsSync(join(folder, run, "checks.json")));
    if (runs.length === 0) throw new Error(`The suite did not run:\n${errors}`);
    const checksOf = (run: string): Check[] => JSON.parse(readFileSync(join(folder, run, "checks.json"), "utf8"));
    return new Map(runs.map((run) => [run.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, ""), checksOf(run)]));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const upstream = httpHandler(
  (era) => createServer(era === "legacy" ? undefined : upstream.notify),
  () => ({ eventStore: eventStore(), retryInterval: 100 }),
);
const isLocal = localhostOriginValidation();
const direct = await listen((request, response) => isLocal(request, response) && upstream.handle(request, response));

// The suite cannot send a key, so this adds one and changes nothing else.
const front = await listen((request, response) => {
  const headers = { ...request.headers, authorization: `Bearer ${agent.key}` };
  const sent = send(gateway.url + request.url, { method: request.method, headers }, (reply) => {
    response.writeHead(reply.statusCode as number, reply.headers).flushHeaders();
    pipeline(reply, response, () => {});
  });
  request.pipe(sent.on("error", () => response.destroy()));
});
const mcp_servers = {
  http: { url: direct, roots: true },
  stdio: { command: [process.execPath, packagePath("conformance/mcp/server.js")], roots: true },
};
const profiles = { all: { mcp_servers: Object.keys(mcp_servers), bindings: { "*": { verdict: "act" } } } };
const gateway = await startGateway({ settings: { public_url: front, mcp_servers, profiles } });
const agent = await gateway.admin.newKey({ principal: "suite", roles: ["agent"], profile: "all" });

const rows = [];
const faults: string[] = [];
try {
  for (const revision of REVISIONS) {
    const required: string[] = parse(readFileSync(join(SUITE, `requirements/${revision}.yaml`), "utf8")).server;
    const compare = (route: string, results: Results, expected: string[]): string[] => {
      const passed = [...results.keys()].filter((name) => passes(results.get(name)));
      for (const name of expected.filter((name) => !passed.includes(name))) {
        const why = failuresIn(results.get(name)).map(({ id, errorMessage }) => `\n  ${id}: ${errorMessage}`);
        faults.push(`${name} fails in ${revision}, ${route}${why.join("")}`);
      }
      const scored = passed.filter((name) => required.includes(name)).length;
      const others = `${passed.length - scored} of ${results.size - required.length}`;
      rows.push({ revision, route, scored: `${scored} of ${required.length}`, others });
      return passed;
    };
    const passedDirectly = compare("directly", await runSuite(`${direct}/mcp`, revision), required);
    for (const name of Object.keys(mcp_servers)) {
      compare(`through the gateway to ${name}`, await runSuite(`${front}/mcp/${name}`, revision), passedDirectly);
    }
  }
} finally {
  await gateway.close();
}

const columns = ["revision", "route", "scored", "others"].map((name) => [name, (row) => row[name]]);
console.log(table(rows, Object.fromEntries(columns)));
for (const fault of faults) console.error(fault);
process.exit(faults.length > 0 ? 1 : 0);
