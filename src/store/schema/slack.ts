import { foreignKey, pgTable, primaryKey } from "drizzle-orm/pg-core";
import { holds } from "./approvals.ts";
import { instant, label } from "./columns.ts";

/** A hold's message in each channel. */
export const slackMessages = pgTable(
  "slack_messages",
  {
    tenant: label().notNull(),
    hold_id: label().notNull(),
    channel: label().notNull(),
    /** Slack's id of the message. */
    ts: label().notNull(),
    /** Of what the message shows now. */
    digest: label().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.tenant, table.hold_id, table.channel] }),
    foreignKey({ columns: [table.tenant, table.hold_id], foreignColumns: [holds.tenant, holds.id] }).onDelete(
      "cascade",
    ),
  ],
);

/** When the next message may be sent. Replicas take turns by it, which keeps them in order and within Slack's rate. */
export const slackTurns = pgTable("slack_turns", { tenant: label().primaryKey(), free_at: instant().notNull() });
