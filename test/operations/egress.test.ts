// Every name here ends in `.invalid`, so only the test's own proxy can reach it. It sends them all to loopback.

import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request as httpRequest } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { gzipSync } from "node:zlib";
import Fastify from "fastify";
import { afterAll, describe, expect, test, vi } from "vitest";
import { openTracing } from "../../src/api/tracing/open.ts";
import { proxyFor } from "../../src/base/http/proxy.ts";
import { createLog } from "../../src/base/log.ts";
import { examine } from "../../src/cli/operations/doctor/examine.ts";
import { startModel } from "../../src/testing/model.ts";
import { callReply } from "../../src/testing/script.ts";
import { newAgent, PROFILES } from "../receipts/export-ledger.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { countersign } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import { listen } from "../support/listen.ts";
import { program } from "../support/needs.ts";
import { tool } from "../support/services.ts";

const LOGIN = `Basic ${btoa("ann:private p@ss")}`;
/** The first label of each name that the proxy has passed on. */
const passed = new Set();
function admit({ headers }, { hostname }) {
  if (headers["proxy-authorization"] !== LOGIN) return 407;
  if (hostname === "denied.invalid") return 403;
  passed.add(hostname.split(".")[0]);
  return 200;
}
const proxy = await listen((request, response) => {
  const { port, pathname, search } = new URL(request.url);
  const status = admit(request, new URL(request.url));
  if (status !== 200) return response.writeHead(status).end("Refused");
  const options = {
    host: "127.0.0.1",
    port,
    path: pathname + search,
    method: request.method,
    headers: request.headers,
  };
  const onward = httpRequest(options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers)));
  pipeline(
    request,
    onward.on("error", () => response.destroy()),
    () => {},
  );
});
proxy.server.on("connect", (request, near) => {
  const target = new URL(`https://${request.url}`);
  const status = admit(request, target);
  near.on("error", () => {}).write(`HTTP/1.1 ${status} -\r\n\r\n`);
  if (status === 200) pipeline(near, connect(target.port, "127.0.0.1"), near, () => {});
  else near.end();
});
const PROXY = `http://ann:private%20p%40ss@127.0.0.1:${proxy.port}`;
const named = (name, url) => url.replace("127.0.0.1", `${name}.invalid`);

const bundle = readFileSync(fixtureBundle("lookups"));
const { url: service } = await listen(({ url }, response) => {
  if (url === "/bundle") response.end(bundle);
  else response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync('{"flagged":true}'));
});
const model = await startModel();
afterAll(() => model.close());
for (const [name, value] of Object.entries({ http_proxy: PROXY, no_proxy: "direct.invalid" })) vi.stubEnv(name, value);
afterAll(() => vi.unstubAllEnvs());

const gateway = await useGateway(
  {
    upstreams: { default: { url: named("model", model.url) } },
    rules: { bundle: named("bundle", `${service}/bundle`) },
    profiles: PROFILES,
    lookups: { crm: { url: named("lookup", `${service}/{id}`), tools: ["refund"], timeout_ms: 20_000 } },
    webhooks: [{ url: named("webhook", service), secret: `whsec_${randomBytes(32).toString("base64")}` }],
  },
  model,
);

test("the bundle, the model, a lookup, a webhook and a command go through the proxy", async () => {
  model.reply(callReply("refund", { id: "1" }));
  const { text } = await (await newAgent(gateway)).chat({ tools: [tool("refund")] });
  expect(text).toContain("the customer is flagged");
  const env = { HTTP_PROXY: PROXY, COUNTERSIGN_URL: named("gateway", gateway.url), COUNTERSIGN_KEY: gateway.admin.key };
  expect(await countersign(["keys", "list"], { env })).toMatchObject({ code: 0, stderr: "" });
  const all = ["bundle", "gateway", "lookup", "model", "webhook"];
  await expect.poll(() => [...passed].sort(), { timeout: 20_000 }).toEqual(all);

  const refused = await countersign(["keys", "list"], { env: { ...env, HTTP_PROXY: proxy.url } });
  expect(refused.stderr).toMatch(/through the proxy in HTTP_PROXY: .*407/);
});

test("so do traces", async () => {
  vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", named("traces", service));
  const tracing = await openTracing(process.env, createLog("silent"));
  const server = Fastify().get("/", (_request, reply) => {
    tracing.begin(reply, "/");
    return "";
  });
  await server.inject("/");
  await tracing.close();
  vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", undefined);
  expect(passed).toContain("traces");
});

test("so do an MCP server, the OpenID provider and Slack", async () => {
  const settings = {
    mcp_servers: { far: { url: named("mcp", service) } },
    oidc: { issuer: named("oidc", service).replace("http:", "https:"), client_id: "a", roles: { approver: ["*"] } },
    slack: {
      api_url: named("slack", service).replace("http:", "https:"),
      bot_token: "xoxb-a",
      signing_secret: "a signing secret for tests",
      workspace: "T01",
      channels: { "*": "C01" },
    },
  };
  const file = join(gateway.settings.data_dir, "far.json");
  writeFileSync(file, JSON.stringify(settings));
  const env = {
    HTTPS_PROXY: PROXY,
    HTTP_PROXY: PROXY,
    COUNTERSIGN_CONFIG: file,
    COUNTERSIGN_PORT: "0",
    COUNTERSIGN_GRPC_PORT: "0",
  };
  const { stdout } = await countersign(["doctor"], { env, cwd: gateway.settings.data_dir });
  expect([...passed], stdout).toEqual(expect.arrayContaining(["mcp", "oidc", "slack"]));
  expect(stdout).toContain(`https goes through 127.0.0.1:${proxy.port}`);
  expect(stdout).not.toContain("private");
});

describe.skipIf(!program("openssl"))("doctor, for an upstream behind a proxy", async () => {
  const folder = mkdtempSync(join(tmpdir(), "countersign-tls-"));
  afterAll(() => rmSync(folder, { recursive: true }));
  const [key, cert] = [join(folder, "key"), join(folder, "cert")];
  const secure = createTlsServer();
  const { port } = await listen((_request, response) => response.end('{"data":[{"id":"m"}]}'), secure);
  const url = `https://secure.invalid:${port}/v1`;
  const ports = { COUNTERSIGN_PORT: "0", COUNTERSIGN_GRPC_PORT: "0", COUNTERSIGN_DATA_DIR: folder };

  test("passes once the authority is trusted", async () => {
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=secure.invalid".split(" ");
    execFileSync("openssl", [...request, "-keyout", key, "-out", cert], { stdio: "ignore" });
    secure.setSecureContext({ key: readFileSync(key), cert: readFileSync(cert) });
    const env = { ...ports, HTTPS_PROXY: PROXY, COUNTERSIGN_UPSTREAM_URL: url, NODE_EXTRA_CA_CERTS: cert };
    expect((await countersign(["doctor"], { env, cwd: folder })).stdout).toContain("models listed: 1");
  });

  test.each([
    [url, PROXY, "Set NODE_EXTRA_CA_CERTS"],
    [url, proxy.url, "user and password in https_proxy"],
    [url.replace("https", "http"), proxy.url, "user and password in http_proxy"],
    [url.replace("secure", "denied"), PROXY, "Have the proxy in https_proxy allow denied.invalid"],
    [url, "socks5://private@127.0.0.1", "https_proxy must be an http or https URL"],
  ])("names the cause: %#", async (upstream, through, expected) => {
    for (const name of ["http_proxy", "https_proxy"]) vi.stubEnv(name, through);
    const findings = await examine({ ...ports, COUNTERSIGN_UPSTREAM_URL: upstream });
    const { fix, message } = findings.find(({ check }) => check === "upstream default");
    expect(fix ?? message).toContain(expected);
    expect(JSON.stringify(findings)).not.toContain("private");
  });
});

test.each([
  ["https://a.example", "", true],
  ["http://a.example", "", false],
  ["https://localhost:1", "", false],
  ["https://127.0.0.2", "", false],
  ["https://[::1]", "", false],
  ["https://0.0.0.0:8000", "", false],
  ["https://[::]:8000", "", false],
  ["https://[::ffff:127.0.0.1]", "", false],
  ["https://a.example", "*", false],
  ["https://a.example", "b.example, A.example", false],
  ["https://b.a.example", ".a.example", false],
  ["https://b.a.example", "*.a.example", false],
  ["https://ba.example", "a.example", true],
  ["https://a.example", "a.example:443", false],
  ["https://a.example", "a.example:8443", true],
  ["https://192.0.2.7", "192.0.2.0/29", false],
  ["https://192.0.2.8", "192.0.2.0/29,2.8,192.0.2.0/99", true],
  ["https://[2001:db8::1]", "2001:db8::/32", false],
  ["https://[2001:db8::1]:8", "[2001:db8::1]:8", false],
])("with HTTPS_PROXY alone, %s and NO_PROXY=%s is proxied: %s", (url, NO_PROXY, proxied) => {
  const proxy = proxyFor(url, { HTTPS_PROXY: "proxy.example:3128", https_proxy: "", NO_PROXY });
  expect(proxy?.uri).toBe(proxied ? "http://proxy.example:3128" : undefined);
});
