// Replicas here are memory modules on one database, each with a bus of its own, as if there were no Redis.

import { setTimeout as delay } from "node:timers/promises";
import { sql } from "drizzle-orm";
import { afterAll, afterEach, expect, test, vi } from "vitest";
import { newId } from "../../src/base/ids.ts";
import { createLog } from "../../src/base/log.ts";
import { Meters } from "../../src/base/meters.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { Collections } from "../../src/identity/collections.ts";
import { OUTCOME_CHANNEL } from "../../src/judge/outcomes/decisions.ts";
import { turnRow } from "../../src/memory/history.ts";
import { jobRow } from "../../src/memory/learning/jobs.ts";
import { openMemory } from "../../src/memory/module.ts";
import { openBus } from "../../src/store/bus.ts";
import { Clock } from "../../src/store/clock.ts";
import { openDatabase } from "../../src/store/database.ts";
import { insertRows } from "../../src/store/insert.ts";
import { outcomes } from "../../src/store/schema/outcomes.ts";
import { startModel } from "../../src/testing/model.ts";
import { Upstream } from "../../src/upstream/upstream.ts";
import { freshStore } from "../support/database.ts";
import { colourOf, eventually, script, turnOf } from "./support.ts";

const log = createLog("silent");
const store = await freshStore();
const database = await openDatabase({ ...store, log });
const { db } = database;
const model = await startModel();
const open = [];

async function replica(given = {}) {
  const settings = parseSettings({ upstreams: { default: { url: model.url } }, ...given });
  const bus = await openBus({ log });
  const upstream = new Upstream({ settings, log });
  const memory = await openMemory({
    meters: new Meters(),
    database,
    clock: await Clock.open(db),
    bus,
    upstream,
    settings,
    log,
  });
  open.push(memory, upstream);
  return { ...memory, bus };
}

afterEach(async () => {
  vi.restoreAllMocks();
  for (const each of open.splice(0)) await each.close();
  model.reset();
});
afterAll(async () => {
  await model.close();
  await database.close();
  await store.remove();
});

const collections = new Collections(db, await openBus({ log }));
async function newScope(tenant = "default") {
  const { id } = await collections.create(tenant, "memories");
  return { tenant, collection_id: id, user_id: "user-1", agent_id: null };
}
const contents = async ({ indexes }, reach) => (await indexes.open(reach)).latest(10_000).map(({ content }) => content);
const notes = (scope, count) => Array.from({ length: count }, (_, n) => ({ ...scope, content: `Note ${n}` }));
const recalled = async ({ recaller }, scope) => (await recaller.recall(scope, "note", "soft", {})).context;
const queue = (scope, text) => {
  const id = newId("job");
  const job = { session_id: null, run_id: null, input: { model: "scripted", text }, occurred_at: new Date() };
  return insertRows(db, [jobRow(id, scope, job)]).then(() => id);
};

test("a second after a write, a revision or an erasure, every replica shows it", async () => {
  const [a, b] = [await replica(), await replica()];
  const scope = await newScope();
  const onB = async (expected) => {
    await delay(1000);
    for (const all of [false, true]) expect(await contents(b, { ...scope, all })).toEqual(expected);
  };
  await onB([]);
  const [{ id }] = await a.memories.add([{ ...scope, content: "First" }]);
  await onB(["First"]);
  await a.memories.revise({ id, tenant: "default" }, { content: "Second" });
  await onB(["Second"]);
  await a.erase({ tenant: "default", user_id: "user-1" });
  await onB([]);
});

test("feedback and outcomes from one replica reach the other", async () => {
  const [a, b] = [await replica(), await replica()];
  const scope = await newScope();
  const [{ id }] = await a.memories.add(notes(scope, 1));
  await recalled(b, scope);
  await a.feedback.record({ id, tenant: "default" }, "note", false);
  const outcome = {
    decision_id: id,
    policy_key: "p",
    action_key: "a",
    success: true,
    reporter: "r",
    decided_at: new Date(),
  };
  await db.insert(outcomes).values({ ...scope, ...outcome });
  a.bus.publish(OUTCOME_CHANNEL, JSON.stringify([scope.tenant, scope.collection_id, scope.user_id]));
  const expected = { relevance_feedback: { not_relevant: 1 }, logged_outcomes: [{ successes: 1 }] };
  await eventually(async () => expect(await recalled(b, scope)).toMatchObject(expected));
});

test("a watcher hears of writes and retirements on another replica, in its own reach only", async () => {
  const [a, b] = [await replica(), await replica()];
  const scope = await newScope();
  const heard = [];
  const changed = ({ written, retired }) => heard.push([written.map(({ content }) => content), retired]);
  b.indexes.watch(scope, { changed, missed() {} });
  const [, { id }] = await a.memories.add([
    { ...scope, user_id: "user-2", content: "Other" },
    { ...scope, content: "Own" },
  ]);
  await eventually(() => expect(heard).toEqual([[["Own"], []]]));
  await a.memories.remove({ id, tenant: "default" });
  await eventually(() => expect(heard[1]).toEqual([[], [id]]));
});

test("requests for empty scopes, each of a new user, cost no query", async () => {
  const memory = await replica();
  const scope = await newScope();
  await memory.memories.add(notes(scope, 1));
  const query = vi.spyOn(db.$client, "query");
  await eventually(async () => {
    query.mockClear();
    for (let n = 0; n < 1000; n++) await recalled(memory, { ...scope, user_id: newId("user") });
    const statements = query.mock.calls.map(([{ text }]) => text);
    expect(statements.filter((text) => !/memory_changes|memory_jobs|^delete/.test(text))).toEqual([]);
    expect(statements.length).toBeLessThan(10);
  });
});

test("a cold scope loads while others are served, and misses nothing that changes meanwhile", async () => {
  const memory = await replica();
  const [cold, warm] = [await newScope(), await newScope()];
  const [first] = await memory.memories.add(notes(cold, 6000));
  await memory.memories.add(notes(warm, 1));
  await contents(memory, warm);
  const order = [];
  const loading = contents(memory, cold).then(() => order.push("cold"));
  await contents(memory, warm).then(() => order.push("warm"));
  await memory.memories.revise({ id: first.id, tenant: "default" }, { content: "Revised" });
  await loading;
  const loaded = await contents(memory, cold);
  expect(order).toEqual(["warm", "cold"]);
  expect([loaded.length, loaded[0], loaded.at(-1)]).toEqual([6000, "Revised", "Note 1"]);
});

test("a large write holds up only the readers of its own scope, who then see all of it", async () => {
  const memory = await replica();
  const [large, other] = [await newScope(), await newScope()];
  await memory.memories.add([...notes(large, 1), ...notes(other, 1)]);
  const index = await memory.indexes.open(large);
  await contents(memory, other);
  await memory.memories.add(Array(1000).fill({ ...large, content: "many words ".repeat(200) }));
  expect(await contents(memory, other)).toEqual(["Note 0"]);
  expect(index.size).toBeLessThan(1001);
  expect(await contents(memory, large)).toHaveLength(1001);
});

test("one tenant's queue of writes does not hold up another's", async () => {
  const { memories } = await replica();
  const order = [];
  const scopes = { busy: await newScope("busy"), quiet: await newScope("quiet") };
  const write = (tenant) => memories.add(notes(scopes[tenant], 2)).then(() => order.push(tenant));
  await Promise.all([...Array(20).fill("busy"), "quiet"].map(write));
  expect(order.indexOf("quiet")).toBeLessThan(3);
});

test("an index is evicted when the cache is full, and one larger than the cache is still kept", async () => {
  const { memories, indexes } = await replica({ memory: { cache_mb: 1 } });
  const [a, b] = [await newScope(), await newScope()];
  await memories.add([...notes(a, 2000), ...notes(b, 2000)]);
  const first = await indexes.open(a);
  expect((await indexes.open(a)) === first).toBe(true);
  await indexes.open(b);
  const again = await indexes.open(a);
  expect([again === first, again.size]).toEqual([false, 2000]);
});

test("an index in use does not grow with the memories that it once held", async () => {
  const memory = await replica();
  const scope = await newScope();
  await memory.memories.add(notes(scope, 1500));
  await contents(memory, scope);
  await memory.erase({ tenant: "default", collection_id: scope.collection_id });
  expect(await contents(memory, scope)).toEqual([]);
  expect((await memory.indexes.open(scope)).entries).toEqual([]);
});

test("a replica that finds a gap in the log drops what it has cached", async () => {
  const memory = await replica();
  const scope = await newScope();
  const [{ id }] = await memory.memories.add(notes(scope, 1));
  expect(await contents(memory, scope)).toEqual(["Note 0"]);
  await db.execute(sql`delete from memories where id = ${id}`);
  await db.execute(sql`insert into memory_changes select max(position) + 2, '[]', now() from memory_changes`);
  await eventually(async () => expect(await contents(memory, scope)).toEqual([]));
});

test("two replicas run each job once, and a scope's jobs in order", async () => {
  script(model, (turn) => delay(10).then(() => colourOf(turn)));
  const replicas = [
    await replica({ memory: { concurrent_jobs: 2 } }),
    await replica({ memory: { concurrent_jobs: 2 } }),
  ];
  const scopes = [await newScope(), await newScope(), await newScope(), await newScope(), await newScope()];
  const ids = [];
  for (let turn = 0; turn < 4; turn++) {
    for (const [n, scope] of scopes.entries()) ids.push(await queue(scope, `scope${n} ${turn}`));
    for (const { learner } of replicas) learner.wake();
  }
  for (const id of ids)
    await eventually(async () => expect((await replicas[0].jobs.status("default", id)).status).toBe("completed"));
  for (const [n, scope] of scopes.entries()) {
    const turns = model.extractionRequests.map(turnOf).filter((turn) => turn.startsWith(`scope${n}`));
    expect(turns).toEqual([0, 1, 2, 3].map((turn) => `scope${n} ${turn}`));
    expect([...(await replicas[0].indexes.open(scope)).facts]).toMatchObject([{ content: "Favourite colour is 3" }]);
  }
});

test("history, finished jobs and superseded memories go when their retention ends, and current memories stay", async () => {
  script(model, colourOf);
  const lasting = await replica();
  const scope = await newScope();
  const [old] = await lasting.memories.add(notes(scope, 1));
  await lasting.memories.revise({ id: old.id, tenant: "default" }, { content: "Current" });
  await insertRows(db, [turnRow(scope, "s", [], { role: "assistant", content: "Hello" })]);
  const job = await queue(scope, "blue");
  await eventually(async () => expect((await lasting.jobs.status("default", job)).status).toBe("completed"));
  const reads = [
    () => lasting.history.read(scope, "s", { limit: 1 }),
    () => lasting.jobs.status("default", job),
    () => lasting.memories.get({ id: old.id, tenant: "default" }),
  ];
  for (const read of reads) await read();
  await replica({ retention: { history_days: 1e-8, job_days: 1e-8 } });
  for (const read of reads) await eventually(() => expect(read()).rejects.toMatchObject({ code: "not_found" }));
  expect(await contents(lasting, scope)).toEqual(["Current"]);
});

test("an old memory whose metadata has just changed keeps its earlier version, and loads without it", async () => {
  const { memories } = await replica();
  const scope = await newScope();
  const [old] = await memories.add([{ ...scope, content: "Old", occurred_at: new Date(0), metadata: { version: 1 } }]);
  const age = () =>
    db.execute(sql`update memories set created_at = 'epoch' where collection_id = ${scope.collection_id}`);
  await age();
  const address = { id: old.id, tenant: "default" };
  await memories.revise(address, { metadata: { version: 2 } });
  await memories.sweep(30);
  expect((await memories.get(address)).metadata).toEqual({ version: 1 });
  expect(await contents(await replica(), scope)).toEqual(["Old"]);

  await age();
  await memories.sweep(30);
  await expect(memories.get(address)).rejects.toMatchObject({ code: "not_found" });
});

test("the last change in the log keeps its position, and not its end user's name", async () => {
  const memory = await replica();
  await memory.erase({ tenant: "default", user_id: "user-gone" });
  await db.execute(sql`update memory_changes set created_at = 'epoch'`);
  await replica();
  const left = async () => (await db.execute(sql`select changes from memory_changes`)).rows;
  await eventually(async () => expect(await left()).toEqual([{ changes: '[{"type":"reset"}]' }]));
});
