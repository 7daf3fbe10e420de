import { expect, onTestFinished, test } from "vitest";
import { eraseJoinKeys, HoldDeduplicator } from "../../src/approvals/join.ts";
import { createLog } from "../../src/base/log.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { row } from "../../src/store/insert.ts";
import { holds, webhookCursors } from "../../src/store/schema/approvals.ts";
import { freshStore } from "../support/database.ts";

const sound = (receiver) => () => ({ receiver, event_id: 1 });

async function open() {
  const store = await freshStore();
  const database = await openDatabase({ ...store, log: createLog("silent") });
  onTestFinished(() => database.close().then(store.remove));
  return { store, database };
}

/** Commits the requests at once. Gives how each ended, and the rows that were stored. */
async function commitAll(maxPending, requests) {
  const { store, database } = await open();
  const joins = new HoldDeduplicator(new Ledger(database, await Signer.open({ data_dir: store.dataDir }), maxPending));
  const opening = { case: { caller: { tenant: "default", principal: "agent" } }, conversation: "" };
  const commit = (values) =>
    joins.commit({ opening, calls: [], gather: ({ rows }) => rows.push(row(webhookCursors, values())) });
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
  await eraseJoinKeys(db);
  const kept = (await db.select().from(holds).orderBy(holds.id)).filter((each) => each.join_key ?? each.join_basis);
  expect(kept.map(({ id }) => id)).toEqual(["approved", "denied", "pending"]);
});
