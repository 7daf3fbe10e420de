-- Not generated: rows that were written to a collection as it was deleted, and what erasure used to leave of a decision.
DELETE FROM "stored_replies" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "chat_turns" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "memories" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "memory_jobs" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "decisions" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "outcomes" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "policies" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
UPDATE "decisions" SET subject = regexp_replace(subject, '"context_digest":"[^"]*",', '') WHERE user_id = '';--> statement-breakpoint
-- Not generated: a decision's idempotency key is now kept as its digest.
UPDATE "decisions" SET idempotency_key = 'sha256:' || encode(sha256(convert_to(idempotency_key, 'UTF8')), 'hex') WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
CREATE TABLE "erased_users" (
	"digest" text COLLATE "C" PRIMARY KEY NOT NULL,
	"erased_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
ALTER TABLE "chat_turns" ADD COLUMN "memory_ids" text[];--> statement-breakpoint
ALTER TABLE "stored_replies" ADD CONSTRAINT "stored_replies_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "chat_turns" ADD CONSTRAINT "chat_turns_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memories" ADD CONSTRAINT "memories_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memory_jobs" ADD CONSTRAINT "memory_jobs_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "decisions" ADD CONSTRAINT "decisions_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "outcomes" ADD CONSTRAINT "outcomes_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "policies" ADD CONSTRAINT "policies_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "chat_turns_memory_ids_index" ON "chat_turns" USING gin ("memory_ids") WHERE "chat_turns"."memory_ids" is not null;