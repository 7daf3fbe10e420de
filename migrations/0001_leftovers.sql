-- Rows that were written to a collection as it was deleted, and what erasure used to leave of a decision.
DELETE FROM "stored_replies" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "chat_turns" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "memories" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "memory_jobs" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "decisions" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "outcomes" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
DELETE FROM "policies" t WHERE t.collection_id IS NOT NULL AND NOT EXISTS (SELECT FROM "collections" c WHERE (c.tenant, c.id) = (t.tenant, t.collection_id));--> statement-breakpoint
UPDATE "decisions" SET subject = regexp_replace(subject, '"context_digest":"[^"]*",', '') WHERE user_id = '';--> statement-breakpoint
-- A decision's idempotency key is now kept as its digest.
UPDATE "decisions" SET idempotency_key = 'sha256:' || encode(sha256(convert_to(idempotency_key, 'UTF8')), 'hex') WHERE idempotency_key IS NOT NULL;
