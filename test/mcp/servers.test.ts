import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { packagePath } from "../../src/base/package.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { jsonEvent } from "../../src/base/sse.ts";
import { Connection } from "../../src/protocols/mcp/connection.ts";
import { listTools } from "../../src/protocols/mcp/tools.ts";
import { serverOf } from "../../src/protocols/mcp/transport.ts";
import { countersign } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";
import {
  call,
  connect,
  exportOf,
  isRunning,
  noteOf,
  openSession,
  PATIENT,
  resultsOf,
  rpc,
  statelessCall,
  textOf,
  useListener,
  useStdioServer,
  vote,
} from "./support.ts";

const faulty = useStdioServer("faulty-server.js");
const plain = useStdioServer();
const FILESYSTEM = packagePath("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");

const EVENTS = { "content-type": "text/event-stream" };
const httpCalls = [];
/** What answers each call of `linger`. */
const lingering = [];
const httpFaults = {
  garble: (response) => response.writeHead(200, { "content-type": "application/json" }).end("{"),
  swell: (response) => response.writeHead(200, EVENTS).write(`data: ${"x".repeat(2_000_000)}`),
  die: (response) => response.destroy(),
  vanish: (response) => response.writeHead(200, EVENTS).end(),
  crash: (response) => response.writeHead(500).end("Bearer operator"),
  deny: (response) => response.writeHead(401).end("Bearer operator"),
  move: (response) => response.writeHead(307, { location: "/elsewhere" }).end(),
  pause: (response, id) => response.writeHead(200, EVENTS).end(`retry: 1\nid: ${id}\ndata:\n\n`),
  quit(response, id) {
    doomed.close();
    httpFaults.pause(response.setHeader("connection", "close"), id);
  },
  linger: (response, id) =>
    lingering.push(() => response.writeHead(200, EVENTS).end(jsonEvent({ jsonrpc: "2.0", id, result: LATE }))),
};
/** Of the tool `swell`. */
let description: string | undefined;
const LATE = { content: [{ type: "text", text: "At last." }] };
async function serveFaults(request, response) {
  const resumed = { jsonrpc: "2.0", id: request.headers["last-event-id"], result: { content: [] } };
  if (request.method !== "POST") return response.writeHead(200, EVENTS).end(`data: ${JSON.stringify(resumed)}\n\n`);
  const { id, method, params } = await json(request);
  if (method === "tools/call") return httpCalls.push(params.name) && httpFaults[params.name](response, id);
  const tools = Object.keys(httpFaults).map((name) => ({
    name,
    inputSchema: { type: "object" },
    ...(name === "swell" && { description }),
  }));
  const result = method === "initialize" ? { protocolVersion: "2025-11-25", capabilities: {} } : { tools };
  response.writeHead(200, { "content-type": "application/json", "mcp-session-id": "one" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id, result }));
}
const url = await useListener(serveFaults);
const doomed = createServer((request, response) => serveFaults(request, response.setHeader("connection", "close")));
await once(doomed.listen(0, "127.0.0.1").unref(), "listening");

const mcp_servers = {
  faulty: faulty.settings,
  remote: { url },
  doomed: { url: `http://127.0.0.1:${doomed.address().port}` },
  plain: { ...plain.settings, env: { LOG: "quiet" } },
  modern: useStdioServer("server.js", "reject").settings,
  missing: { command: ["no-such-program"] },
  files: { command: [process.execPath, FILESYSTEM, plain.folder] },
};
const bindings = {
  "*": { verdict: "act" },
  mcp__files__write_file: { verdict: "ask" },
  mcp__files__move_file: { verdict: "block" },
};
const profile = { mcp_servers: Object.keys(mcp_servers), bindings };
const gateway = await useGateway({
  mcp_servers,
  limits: { body_bytes: 1_000_000 },
  profiles: { dev: profile, patient: { ...profile, bindings: { "*": { verdict: "ask" } }, wait_seconds: 200 } },
});
const { admin } = gateway;
const newAgent = (principal, profile = "dev") => admin.newKey({ principal, roles: ["agent"], profile });
const agent = await newAgent("dev");
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });

const lastPid = () => faulty.all().at(-1).pid;
const ended = (pid) => expect.poll(() => isRunning(pid), PATIENT).toBe(false);

test("the official filesystem server reads, writes once approved, and stays in its folder", async () => {
  const client = await connect(gateway, agent, "files", { era: "auto", capabilities: { roots: {} } });
  client.setRequestHandler("roots/list", () => ({ roots: [{ uri: `file://${faulty.folder}` }] }));
  const [source, path] = ["a.txt", "b.txt"].map((name) => join(plain.folder, name));
  writeFileSync(source, "Hello");
  expect(textOf(await client.callTool({ name: "read_text_file", arguments: { path: source } }))).toBe("Hello");

  const write = () => client.callTool({ name: "write_file", arguments: { path, content: "Written" } });
  await vote(approver, noteOf(await write()).hold_id);
  expect(existsSync(path)).toBe(false);
  expect((await write()).isError).toBeFalsy();
  expect(readFileSync(path, "utf8")).toBe("Written");
  writeFileSync(path, "Edited");
  expect(noteOf(await write()).status).toBe("pending");

  expect((await client.callTool({ name: "move_file", arguments: { source, destination: `${path}2` } })).isError).toBe(
    true,
  );
  expect([source, path].map((file) => readFileSync(file, "utf8"))).toEqual(["Hello", "Edited"]);
  expect(textOf(await call(client, "list_allowed_directories"))).not.toContain(faulty.folder);
});

describe("a process that goes wrong in a call gives a clear error, is ended, and is started again", () => {
  test.each([
    ["die", "exited with code 3"],
    ["garble", "sent text that is not JSON"],
    ["misshape", "sent JSON that is no JSON-RPC message"],
    ["swell", "sent a message larger than 1000000 bytes"],
    ["ramble", "sent a message larger than 1000000 bytes"],
    ["chatter", "sent endless output"],
  ])("%s", async (tool, cause) => {
    const client = await connect(gateway, agent, "faulty");
    await expect(call(client, tool)).rejects.toThrow(new RegExp(`"faulty" ${cause}.*may have run`));
    await ended(lastPid());
    expect((await call(client, "read")).content).toEqual([]);
    expect(faulty.all().filter(({ name }) => name === tool)).toHaveLength(1);
    expect(await resultsOf(admin, `mcp__faulty__${tool}`)).toEqual(["unknown"]);
  });
});

test.each([
  ["garble", "sent text that is not JSON", "unknown"],
  ["swell", "sent a message larger than", "unknown"],
  ["die", "broke off", "unknown"],
  ["vanish", "ended its reply with no answer", "unknown"],
  ["crash", "answered HTTP 500", "unknown"],
  ["deny", "refused the gateway's credential", "failed"],
  ["move", "a redirect", "failed"],
])("an HTTP server that does %s gives a clear error, and gets the call once", async (tool, cause, status) => {
  const { text, body } = await (await openSession(agent, "remote")).call(tool);
  expect(body.error).toMatchObject({ message: expect.stringContaining(cause), data: { code: "mcp_server_failed" } });
  expect(text).not.toContain("operator");
  await expect.poll(() => resultsOf(admin, `mcp__remote__${tool}`), PATIENT).toEqual([status]);
  expect(httpCalls.filter((name) => name === tool)).toHaveLength(1);
});

test("fetches the rest of a reply that an HTTP server has paused", async () => {
  expect((await (await openSession(agent, "remote")).call("pause")).body.result.content).toEqual([]);
});

test("says that a call may have run if its server is gone before the rest of the reply", async () => {
  const { body } = await (await openSession(agent, "doomed")).call("quit");
  expect(body.error.message).toMatch(/ECONNREFUSED.*may have run/);
  await expect.poll(() => resultsOf(admin, "mcp__doomed__quit"), PATIENT).toEqual(["unknown"]);
});

test.skipIf(!gateway.settings.database_url)("answers a call that ran while keys could not be read", async () => {
  const answered = (await openSession(agent, "remote")).call("linger");
  await expect.poll(() => lingering.length, PATIENT).toBe(1);
  const database = new pg.Client(gateway.settings.database_url);
  await database.connect();
  await database.query("alter table keys rename to away");
  onTestFinished(() => database.query("alter table away rename to keys").finally(() => database.end()));
  // Until the cached key has lapsed.
  await delay(1000);
  lingering.pop()();
  expect((await answered).body.result).toMatchObject(LATE);
});

describe("a reply's stream that breaks", () => {
  const headers = { accept: "text/event-stream, application/json", "mcp-protocol-version": "2025-11-25" };
  const idsIn = (text) => Array.from(text.matchAll(/^id: (.*)$/gm), ([, id]) => id);
  const resume = (session, from, id) =>
    from.fetch("GET", session.path, undefined, { headers: { ...headers, ...session.headers, "last-event-id": id } });

  async function breakOff(session, body) {
    const reply = await agent.fetch("POST", session.path, body, { headers: { ...headers, ...session.headers } });
    const reader = reply.body.getReader();
    const first = Buffer.from((await reader.read()).value).toString();
    await expect.poll(() => lingering.length, PATIENT).toBe(1);
    await reader.cancel();
    return idsIn(first)[0];
  }

  test("is resumed in its own session, and the call is not sent again", async () => {
    const [session, other] = [await openSession(agent, "remote"), await openSession(agent, "remote")];
    const before = httpCalls.length;
    const id = await breakOff(session, rpc("tools/call", { name: "linger" }));
    const resumed = await resume(session, agent, id);
    lingering.pop()();
    const text = await resumed.text();
    expect(text).toContain("At last.");
    expect(await (await resume(session, agent, id)).text()).toBe(text);
    expect((await resume(session, agent, idsIn(text)[0])).status).toBe(204);
    expect(await (await resume(other, agent, id)).text()).not.toContain("At last.");
    expect((await resume(session, await newAgent("stranger"), id)).status).toBe(404);
    expect((await resume(session, agent, "made up")).status).toBe(400);
    expect(httpCalls.length - before).toBe(1);
  });

  test("ends with an error for its request where the answer is not known", async () => {
    const session = await openSession(agent, "remote");
    const body = rpc("tools/call", { name: "linger" });
    const id = await breakOff(session, body);
    lingering.pop()();
    await gateway.restart();
    const [, data] = /^data: (.+)$/m.exec(await (await resume(session, agent, id)).text());
    expect(JSON.parse(data)).toMatchObject({
      id: body.id,
      error: { message: expect.stringContaining("may have run") },
    });
  });
});

test("keeps long numbers exact both ways", async () => {
  const session = await openSession(await newAgent("exact"), "faulty");
  const body = JSON.stringify(rpc("tools/call", { name: "exact", arguments: { n: 1 } })).replace(
    '"n":1',
    '"n":9007199254740993',
  );
  await vote(approver, noteOf((await session.post(body)).body.result).hold_id);
  expect((await session.post(body)).text).toContain('"arguments":{"n":9007199254740993}');
});

test("says so when a server's program is missing", async () => {
  await expect(connect(gateway, agent, "missing")).rejects.toThrow(/"missing".*program was not found/);
  const { body, headers } = statelessCall("read", {});
  expect((await agent.post("/mcp/missing", body, { headers })).body.error.message).toBe(
    'The MCP server "missing" could not be started: its program was not found.',
  );
  expect((await admin.get("/v1/mcp/servers/missing")).body.error).toContain("program was not found");
});

test("tells a client which revisions a server speaks, when they share none", async () => {
  await expect(connect(gateway, agent, "faulty", { era: "stateless" })).rejects.toThrow(
    /pinned.*2026-07-28|2026-07-28/,
  );
  expect((await connect(gateway, agent, "faulty", { era: "auto" })).getNegotiatedProtocolVersion()).toBe("2025-11-25");
  await expect(connect(gateway, agent, "modern")).rejects.toThrow(/Unsupported protocol version.*2026-07-28/);
  expect((await admin.get("/v1/mcp/servers/modern")).body).toMatchObject({
    error: null,
    tools: { 0: { name: "read" } },
  });
});

test("gives a process only its own variables, and to one principal", async () => {
  for (const key of [agent, await newAgent("other")]) {
    const env = JSON.parse(textOf(await call(await connect(gateway, key, "plain", { era: "stateless" }), "env")));
    // Some systems' shells add these.
    const own = Object.keys(env).filter((name) => !/^(_|SHLVL|__CF_.*)$/.test(name));
    expect(own.sort()).toEqual(["LOG", "PATH"]);
  }
  expect(new Set(plain.all().map(({ pid }) => pid)).size).toBe(2);
});

test("its ledger verifies, with every kind of result in it", async () => {
  const [file, keys] = ["export.jsonl", "jwks.json"].map((name) => join(plain.folder, name));
  writeFileSync(file, await exportOf(admin));
  writeFileSync(keys, (await admin.get("/.well-known/jwks.json")).text);
  expect(await countersign(["receipts", "verify", file, "--jwks", keys])).toMatchObject({ code: 0 });
});

test("caps processes: an idle one makes room, and busy ones refuse", async () => {
  await gateway.restart({ mcp: { processes: 1 } });
  const first = await openSession(agent, "faulty");
  await first.call("read");
  const displaced = lastPid();
  const second = await openSession(agent, "faulty");
  expect(isRunning(displaced)).toBe(false);

  const hanging = second.call("hang");
  await expect.poll(() => faulty.all().at(-1).name, PATIENT).toBe("hang");
  expect((await first.call("read")).body.error.message).toContain("mcp.processes");
  await agent.delete(second.path, second);
  expect((await hanging).text).toContain("may have run");
  expect((await first.call("read")).body.result.content).toEqual([]);
});

test("caps a principal's sessions: an idle one makes room and comes back, and busy ones refuse", async () => {
  await gateway.restart({ mcp: { sessions_per_principal: 1 } });
  const first = await openSession(agent, "faulty");
  await first.call("read");
  const second = await openSession(agent, "remote");
  await ended(lastPid());

  const answered = second.call("linger");
  await expect.poll(() => lingering.length, PATIENT).toBe(1);
  expect((await first.call("read")).body.error.message).toContain("mcp.sessions_per_principal");
  await expect(connect(gateway, agent, "remote")).rejects.toThrow("mcp.sessions_per_principal");
  await openSession(await newAgent("other"), "remote");
  lingering.pop()();
  await answered;
  expect((await first.call("read")).body.result.content).toEqual([]);
});

test("ends processes at shutdown and when idle, keeps their sessions, and bounds a call and a wait", async () => {
  const session = await openSession(agent, "faulty");
  await session.call("read");
  const mcp = { idle_seconds: 0.1, call_seconds: 1, max_wait_seconds: 0.5 };
  await gateway.restart({ mcp }, () => expect(faulty.all().filter(({ pid }) => isRunning(pid))).toEqual([]));
  expect((await session.call("hang")).body.error.message).toMatch(/mcp.call_seconds.*may have run/);
  await ended(lastPid());
  const from = await newAgent("dev", "patient");
  expect(noteOf((await session.call("read", "", { from })).body.result).status).toBe("pending");
});

test("counts an event, and a list of tools, against the heap while it arrives", async () => {
  await gateway.restart({ mcp: {}, limits: { in_flight_mb: 1 } });
  const session = await openSession(agent, "remote");
  // With these in flight, the gateway has no room for one more request of the greatest size.
  const others = Array.from({ length: 8 }, () => session.call("linger"));
  await expect.poll(() => lingering.length, PATIENT).toBe(8);
  expect((await session.call("swell")).body.error.message).toMatch(/limits.in_flight_mb.*may have run/);
  description = "x".repeat(2_000_000);
  const refused = [await session.post(rpc("tools/list")), await session.call("garble")];
  description = undefined;
  for (const answer of lingering.splice(0)) answer();
  await Promise.all(others);
  for (const { body } of refused) expect(body.error?.message).toContain("limits.in_flight_mb");
});

test("keeps one copy of a tool for all the sessions that list it alike", async () => {
  const server = serverOf("remote", gateway.settings, createLog("silent"));
  const list = async () => {
    const connection = new Connection(server, false);
    return listTools(connection, undefined).finally(() => connection.close());
  };
  const first = await list();
  description = "Changed.";
  const second = await list().finally(() => (description = undefined));
  expect(second.get("linger")).toBe(first.get("linger"));
  expect(second.get("swell").definition.description).toBe("Changed.");
});

test.each([
  [{ mcp_servers: { a__b: { command: ["x"] } } }, "joined by single"],
  [{ mcp_servers: { a: {} } }, "needs either command or url"],
  [{ mcp_servers: { a: { command: "x y" } } }, "a list of the program and its arguments"],
  [{ mcp_servers: { a: { url, env: {} } } }, "only for a server with command"],
  [{ mcp_servers: { a: { url, headers: { "Mcp-Name": "x" } } } }, "no header that can be set"],
  [{ mcp_servers: { a: { command: ["x", "."] } } }, "has the signing key"],
  [{ mcp_servers: { a: { command: ["x", "--root=/"] } } }, "has the signing key"],
  [{ mcp_servers: { a: { command: ["x", ".countersign/store"] } } }, "has the signing key"],
  [{ mcp_servers: { a: { command: ["x", ".."], cwd: "/srv/docs" } }, data_dir: "/srv/data" }, "has the signing key"],
  [{ profiles: { p: { mcp_servers: ["a"] } } }, "names no server"],
  [{ mcp_servers: { a: { url } }, profiles: { p: { mcp_servers: ["a"], mode: "hold" } } }, "use enforce"],
])("refuses the settings %j", (settings, message) => {
  expect(() => parseSettings(settings)).toThrow(message);
});

describe("where data_dir is the working folder", () => {
  const settingsWith = (...words) => parseSettings({ data_dir: ".", mcp_servers: { a: { command: ["x", ...words] } } });

  test("a server may be given words, and the folder's other files", () => {
    const words = ["-y", "@scope/server", "--mode=stdio", "store.js", "./docs", "docs:/docs", "http://127.0.0.1:1/"];
    expect(settingsWith(...words).mcp_servers.a.command).toEqual(["x", ...words]);
  });

  test.each([
    ".",
    "..",
    "docs/..",
    "store",
    "store/base",
    "--key=signing-key.pem",
    "store.lock",
    ".:/data",
    "store:/s",
  ])("a server is not given %s", (word) => expect(() => settingsWith(word)).toThrow("has the signing key"));
});

test("a server is given no link to the store, nor the folder that a linked signing key is in", () => {
  const [data_dir, keys] = ["data", "keys"].map((name) => join(plain.folder, name));
  for (const folder of [join(data_dir, "store"), keys]) mkdirSync(folder, { recursive: true });
  writeFileSync(join(keys, "key.pem"), "");
  symlinkSync(join(keys, "key.pem"), join(data_dir, "signing-key.pem"));
  symlinkSync(join(data_dir, "store"), join(data_dir, "docs"));
  for (const word of ["docs", keys]) {
    const a = { command: ["x", word], cwd: data_dir };
    expect(() => parseSettings({ data_dir, mcp_servers: { a } })).toThrow("has the signing key");
  }
});

test("a server is given nothing that the gateway has made in data_dir", () => {
  const { data_dir } = gateway.settings;
  const made = readdirSync(data_dir);
  expect(made).toContain("signing-key.pem");
  for (const word of made) {
    const a = { command: ["x", word], cwd: data_dir };
    expect(() => parseSettings({ data_dir, mcp_servers: { a } }), word).toThrow("has the signing key");
  }
});

test("a server may be given a folder beside data_dir", () => {
  const a = { command: ["x", "", "-y", "/srv/dat", "/srv/data-2", "."], cwd: "/srv/docs" };
  expect(parseSettings({ mcp_servers: { a }, data_dir: "/srv/data" }).mcp_servers.a).toMatchObject(a);
});
