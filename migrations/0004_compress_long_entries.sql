-- By hand, since drizzle has no storage settings. A row of over half a page left the rest of it empty, so such rows are now compressed. Those of short requests still are not.
ALTER TABLE "ledger" SET (toast_tuple_target = 4000);--> statement-breakpoint
ALTER TABLE "cases" SET (toast_tuple_target = 4000);
