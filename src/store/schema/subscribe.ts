import { pgSequence } from "drizzle-orm/pg-core";

/** A subscription lives in the replica that holds its stream. Only its number comes from the database. */
export const subscriptionIds = pgSequence("subscription_ids");
