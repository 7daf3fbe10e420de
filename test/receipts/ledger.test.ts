import { expect, onTestFinished, test } from "vitest";
import { newId } from "../../src/base/ids.ts";
import { createLog } from "../../src/base/log.ts";
import { Ledger } from "../../src/receipts/ledger.ts";
import { Signer } from "../../src/receipts/signer.ts";
import { openDatabase } from "../../src/store/database.ts";
import { ledger as table } from "../../src/store/schema/receipts.ts";
import { freshStore } from "../support/database.ts";

test("past pending_commits a write is refused while the database is still stalled, and the others commit", async () => {
  const store = await freshStore();
  const database = await openDatabase({ ...store, log: createLog("silent") });
  onTestFinished(() => database.close().then(store.remove));
  const ledger = new Ledger(database, await Signer.open({ data_dir: store.dataDir }), 2);
  const write = (id) => ledger.commit({ entries: [{ id, tenant: "default", kind: "bundle", claims: {} }], rows: [] });
  const resume = await new Promise((stalled) => ledger.transact(() => new Promise(stalled)));

  const ids = [newId("entry"), newId("entry")];
  const waiting = ids.map(write);
  const refusal = { code: "overloaded", message: expect.stringContaining("limits.pending_commits") };
  await expect(write(newId("entry"))).rejects.toMatchObject(refusal);
  resume();
  await Promise.all(waiting);
  expect((await database.db.select().from(table).orderBy(table.seq)).map(({ id }) => id)).toEqual(ids);
});
