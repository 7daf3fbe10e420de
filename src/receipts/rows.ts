// Reads entries from the ledger's table, each with its whole input.

import { getTableColumns, sql } from "drizzle-orm";
import { charactersIn, wholeText } from "../store/parts.ts";
import { ledger } from "../store/schema/receipts.ts";

const { input_part, input_rest, ...plainColumns } = getTableColumns(ledger);

export const entryInput = wholeText<string | null>(input_part, input_rest);

export const entryColumns = { ...plainColumns, input: entryInput };

export type EntryRow = Omit<typeof ledger.$inferSelect, "input_part" | "input_rest"> & { input: string | null };

/** About the size of the part of an entry that can be large. */
export const entryBytes = sql<number>`coalesce(octet_length(${ledger.details}), 0) + coalesce(octet_length(${input_rest}), 0) + ${charactersIn(input_part)}`;
