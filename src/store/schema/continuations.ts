import { index, pgTable, primaryKey } from "drizzle-orm/pg-core";
import { document, instant, label } from "./columns.ts";

export type WithheldCallIds = { id: string; type: unknown; hold_id: string }[];

/** Replies that a provider keeps with calls which the gateway withheld. It has ids alone, and no user's words. */
export const withheldReplies = pgTable(
  "withheld_replies",
  {
    tenant: label().notNull(),
    key: label().notNull(),
    calls: document().$type<WithheldCallIds>().notNull(),
    /** A stream keeps the id that it opened with. If the model was asked again, this is the provider's last reply. */
    last_attempt: document().$type<{ id: string; calls: WithheldCallIds }>(),
    created_at: instant().notNull().defaultNow(),
  },
  (table) => [primaryKey({ columns: [table.tenant, table.key] }), index().on(table.created_at)],
);

/** Whose the replies and items are that a provider keeps. Kept for good, since only the provider knows for how long. */
export const providerIds = pgTable(
  "provider_ids",
  { digest: label().notNull(), tenant: label().notNull() },
  (table) => [index().on(table.digest)],
);
