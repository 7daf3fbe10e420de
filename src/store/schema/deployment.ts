import { pgTable } from "drizzle-orm/pg-core";
import { label } from "./columns.ts";

/** One row. A backup leaves it out, so that a restored copy never hears the replicas of its original. */
export const deployment = pgTable("deployment", { id: label().primaryKey() });
