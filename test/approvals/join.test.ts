import { eq, sql } from "drizzle-orm";
import { expect, onTestFinished, test } from "vitest";
import { eraseJoinKeys, HoldDeduplicator } from "../../src/approvals/join.ts";
import { ConversationKeys } from "../../src/approvals/matching.ts";
import { createLog } from "../../src/base/log.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { row } from "../../src/store/insert.ts";
import { holds, webhookCursors } from "../../src/store/schema/approvals.ts";
import { freshPostgres, freshStore } from "../support/database.ts";
import { postgresUrl } from "../support/needs.ts";

const sound = (receiver) => () => ({ receiver, event_id: 1 });

async function open(fresh = freshStore) {
  const store = await fresh();
  const database = await openDatabase({ ...store, log: createLog("silent") });
  onTestFinished(() => database.close().then(store.remove));
  return { store, database };
}

/** Commits the requests at once. Gives how each ended, and the rows that were stored. */
async function commitAll(maxPending, requests) {
  const { store, database } = await open();
  const joins = new HoldDeduplicator(new Ledger(database, await Signer.open({ data_dir: store.dataDir }), maxPending));
  const newHolds = { snapshot: { caller: { tenant: "default", principal: "agent" } }, conversation: "" };
  const commit = (values) =>
    joins.commit({ newHolds, calls: [], gather: ({ rows }) => rows.push(row(webhookCursors, values())) });
  const outcomes = await Promise.allSettled(requests.map(commit));
  return { outcomes, stored: (await database.db.select().from(webhookCursors)).map(({ receiver }) => receiver).sort() };
}

test.each([
  ["whose row is refused", () => ({ receiver: "bad", event_id: null })],
  ["that throws", () => JSON.parse("{")],
])("a request %s fails alone, and those that shared its transaction commit once", async (_, faulty) => {
  const { outcomes, stored } = await commitAll(10, [sound("a"), faulty, sound("b")]);
  expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
  expect(stored).toEqual(["a", "b"]);
});

test("requests that wait to share a transaction count against pending_commits", async () => {
  const { outcomes, stored } = await commitAll(2, ["a", "b", "c"].map(sound));
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual([undefined, undefined, "overloaded"]);
  expect(stored).toEqual(["a", "b"]);
});

test("a digest of the conversation stays only with a live hold, or a denial that still answers", async () => {
  const { db } = (await open()).database;
  const [past, future] = [-1, 1].map((hours) => new Date(Date.now() + hours * 3_600_000));
  const labels = { tenant: "default", principal: "agent", verdict: "ASK", tool: "pay", call_digest: "d", case_id: "c" };
  const rest = { call: {}, terms: [], voter_groups: [], votes: [], created_at: past, join_key: "k", join_basis: {} };
  const hold = (status, id = status, expires_at = future) => {
    const finished_at = ["pending", "approved"].includes(status) ? null : past;
    return { ...labels, ...rest, id, status, expires_at, finished_at };
  };
  const statuses = ["approved", "blocked", "denied", "expired", "pending", "released"];
  await db.insert(holds).values([...statuses.map((status) => hold(status)), hold("denied", "denied long ago", past)]);
  const edited = (into) => ({ ...hold("superseded", `superseded by ${into}`), superseded_by: into });
  await db.insert(holds).values(["denied", "pending", "released"].map(edited));
  await eraseJoinKeys(db);
  const kept = (await db.select().from(holds).orderBy(holds.id)).filter((each) => each.join_key ?? each.join_basis);
  expect(kept.map(({ id }) => id)).toEqual([
    "approved",
    "denied",
    "pending",
    "superseded by denied",
    "superseded by pending",
  ]);
});

test.skipIf(!postgresUrl())("requests that wait together lock their holds in the order that expiry does", async () => {
  const { store, database } = await open(freshPostgres);
  const joins = new HoldDeduplicator(new Ledger(database, await Signer.open({ data_dir: store.dataDir }), 10));
  const caller = { tenant: "default", principal: "agent" };
  const keys = ConversationKeys.of({ scope: caller, identifiers: {}, conversation: ["Pay"] });
  const [until, basis] = [new Date(Date.now() + 3_600_000), { length: 1, context: "" }];
  const judged = (id) => ({ id, call_digest: id, verdict: "ASK", reasons: [], terms: [], doubts: [] });
  const stored = { ...caller, status: "pending", tool: "pay", call: { choice: 0, reasons: [] }, join_basis: basis };
  const rest = { voter_groups: [], votes: [], created_at: new Date(), expires_at: until };
  await database.db
    .insert(holds)
    .values(["a", "b"].map((id) => ({ ...judged(id), ...stored, ...rest, case_id: id, join_key: keys.joinKey(id) })));
  const waitOn = (id) =>
    joins.commit({
      newHolds: { snapshot: { caller }, conversation: "", keys, together: true, waiter: { until } },
      calls: [{ choice: 0, judgement: judged(id), join: { key: keys.joinKey(id), basis } }],
      gather() {},
    });

  let waiting: Promise<unknown> | undefined;
  await database.transaction(async (tx) => {
    const lock = (id) => tx.select().from(holds).where(eq(holds.id, id)).for("update", { noWait: true });
    await lock("a");
    waiting = Promise.all(["b", "a"].map(waitOn));
    const blocked = sql`select from pg_locks where pg_backend_pid() = any(pg_blocking_pids(pid))`;
    await expect.poll(async () => (await tx.execute(blocked)).rowCount, { timeout: 10_000 }).toBeGreaterThan(0);
    await lock("b");
  });
  await waiting;
  expect((await database.db.select().from(holds)).map(({ waiting_until }) => waiting_until > new Date())).toEqual([
    true,
    true,
  ]);
});
