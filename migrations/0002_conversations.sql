CREATE TABLE "hold_waiters" (
	"hold_id" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"arrived_at" timestamp (3) with time zone NOT NULL,
	"until" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "hold_waiters_hold_id_id_pk" PRIMARY KEY("hold_id","id")
);
--> statement-breakpoint
DROP INDEX "holds_join_key_index";--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "join_basis" text;--> statement-breakpoint
ALTER TABLE "stored_replies" ADD COLUMN "provisional" boolean;--> statement-breakpoint
CREATE INDEX "holds_finished_with_key_index" ON "holds" USING btree ("id") WHERE "holds"."finished_at" is not null and "holds"."join_key" is not null;--> statement-breakpoint
CREATE INDEX "holds_join_key_index" ON "holds" USING btree ("join_key") WHERE "holds"."join_key" is not null;