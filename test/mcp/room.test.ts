import { expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { McpSessions } from "../../src/protocols/mcp/sessions.ts";
import { serverOf } from "../../src/protocols/mcp/transport.ts";

const NAMES = ["a", "b", "c"];
const settings = parseSettings({
  mcp: { sessions_per_principal: 2 },
  mcp_servers: Object.fromEntries(NAMES.map((name) => [name, { command: ["never-started"] }])),
});
const [a, b, c] = NAMES.map((name) => serverOf(name, settings, createLog("silent")));

/** A stateless session touches neither the store nor the bus. */
const newSessions = () => new McpSessions({ bus: { subscribe() {} } });

test("the principal's longest idle session makes room, however early the others began", async () => {
  const sessions = newSessions();
  const others = sessions.stateless(a, "bob");
  const first = sessions.stateless(a, "ann");
  sessions.stateless(b, "ann");
  await first.using(() => new Promise((resolve) => setTimeout(resolve, 20)));
  const third = sessions.stateless(c, "ann");
  expect([...sessions.all].map((each) => [others, first, third].indexOf(each))).toEqual([0, 1, 2]);
});

test("a new session does not read those of other principals", () => {
  const sessions = newSessions();
  let reads = 0;
  Object.defineProperty(sessions.stateless(a, "bob"), "principal", { get: () => ++reads && "bob" });
  for (const server of [a, b, c]) sessions.stateless(server, "ann");
  expect(reads).toBe(0);
});
