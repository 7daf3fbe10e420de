CREATE TABLE "hold_waiters" (
	"hold_id" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"arrived_at" timestamp (3) with time zone NOT NULL,
	"until" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "hold_waiters_hold_id_id_pk" PRIMARY KEY("hold_id","id")
);
--> statement-breakpoint
CREATE TABLE "withheld_replies" (
	"tenant" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"calls" text NOT NULL,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "withheld_replies_tenant_key_pk" PRIMARY KEY("tenant","key")
);
--> statement-breakpoint
CREATE TABLE "erased_users" (
	"digest" text COLLATE "C" PRIMARY KEY NOT NULL,
	"erased_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
DROP INDEX "holds_join_key_index";--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "end_user_names" text;--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "join_basis" text;--> statement-breakpoint
ALTER TABLE "stored_replies" ADD COLUMN "provisional" boolean;--> statement-breakpoint
ALTER TABLE "chat_turns" ADD COLUMN "memory_ids" text[];--> statement-breakpoint
CREATE INDEX "withheld_replies_created_at_index" ON "withheld_replies" USING btree ("created_at");--> statement-breakpoint
ALTER TABLE "stored_replies" ADD CONSTRAINT "stored_replies_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "chat_turns" ADD CONSTRAINT "chat_turns_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memories" ADD CONSTRAINT "memories_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memory_jobs" ADD CONSTRAINT "memory_jobs_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "decisions" ADD CONSTRAINT "decisions_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "outcomes" ADD CONSTRAINT "outcomes_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "policies" ADD CONSTRAINT "policies_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "holds_finished_with_key_index" ON "holds" USING btree ("id") WHERE "holds"."finished_at" is not null and "holds"."join_key" is not null;--> statement-breakpoint
CREATE INDEX "chat_turns_memory_ids_index" ON "chat_turns" USING gin ("memory_ids") WHERE "chat_turns"."memory_ids" is not null;--> statement-breakpoint
CREATE INDEX "holds_join_key_index" ON "holds" USING btree ("join_key") WHERE "holds"."join_key" is not null;