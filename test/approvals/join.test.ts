import { expect, onTestFinished, test } from "vitest";
import { Joins } from "../../src/approvals/join.ts";
import { createLog } from "../../src/log.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { row } from "../../src/store/insert.ts";
import { webhookCursors } from "../../src/store/schema/approvals.ts";
import { freshStore } from "../support/database.ts";

const sound = (receiver) => () => ({ receiver, event_id: 1 });

/** Commits the requests at once. Gives how each ended, and the rows that were stored. */
async function commitAll(maxPending, requests) {
  const store = await freshStore();
  const database = await openDatabase({ ...store, log: createLog("silent") });
  onTestFinished(() => database.close().then(store.remove));
  const joins = new Joins(new Ledger(database, await Signer.open({ data_dir: store.dataDir }), maxPending));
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
