import { bigint, index, integer, pgTable, primaryKey } from "drizzle-orm/pg-core";
import { instant, label } from "./columns.ts";

/** Runs of entries of one chain, numbered in the order in which readers of the tail first saw them. */
export const ledgerRuns = pgTable(
  "ledger_runs",
  {
    tenant: label().notNull(),
    number: bigint({ mode: "number" }).notNull(),
    chain: label().notNull(),
    first_seq: bigint({ mode: "number" }).notNull(),
    last_seq: bigint({ mode: "number" }).notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.number] }),
    index().on(table.tenant, table.chain, table.last_seq),
  ],
);

/** For each webhook that asks for receipts, the last entry that it is no longer owed. */
export const receiptCursors = pgTable("webhook_receipt_cursors", {
  receiver: label().primaryKey(),
  /** Empty before the first entry. */
  entry_id: label().notNull(),
  attempts: integer().notNull(),
  due_at: instant().notNull(),
});
