import { bigint, index, pgTable, text } from "drizzle-orm/pg-core";
import { label } from "./columns.ts";

/** The beginnings of long texts, in pieces. Texts that begin alike share them. */
export const parts = pgTable(
  "parts",
  {
    /** A digest of the tenant and of the text up to this part's end. */
    id: label().primaryKey(),
    previous: label(),
    text: text().notNull(),
    /** Of the text up to this part's end. */
    characters: bigint({ mode: "number" }).notNull(),
  },
  (table) => [index().on(table.previous)],
);

export type Part = typeof parts.$inferSelect;

/** Parts that have lost a user, and are to be erased if it was their last. */
export const releasedParts = pgTable("released_parts", { id: label().notNull() });
