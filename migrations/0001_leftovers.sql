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
UPDATE "decisions" SET idempotency_key = 'sha256:' || encode(sha256(convert_to(idempotency_key, 'UTF8')), 'hex') WHERE idempotency_key IS NOT NULL;--> statement-breakpoint
-- Entries name their hold in a column, and a receipt whose hold is already erased gets the outcome that the ledger shows.
ALTER TABLE "ledger" ADD COLUMN "about" text COLLATE "C", ADD COLUMN "outcome" text COLLATE "C";--> statement-breakpoint
WITH entries AS (
  SELECT tenant, id, kind, verdict, CASE kind WHEN 'receipt' THEN coalesce(substring(details FROM '.*"hold_id":"(rcpt_[0-9a-f]+)"'), id) ELSE substring(claims FROM '"hold_id":"(rcpt_[0-9a-f]+)"') END AS about, substring(claims FROM '"status":"(released|denied|blocked)"') AS ended
  FROM "ledger", translate(split_part(jws, '.', 2), '-_', '+/') AS payload, encode(decode(rpad(payload, (length(payload) + 3) / 4 * 4, '='), 'base64'), 'escape') AS claims
  WHERE kind IN ('vote', 'release') OR (kind = 'receipt' AND strpos(claims, '"withheld":true') > 0)
), linked AS (SELECT *, max(ended) OVER (PARTITION BY tenant, about) AS outcome FROM entries)
UPDATE "ledger" l SET about = e.about, outcome = CASE WHEN e.kind = 'receipt' THEN coalesce(e.outcome, CASE e.verdict WHEN 'BLOCK' THEN 'blocked' END) END FROM linked e WHERE (l.tenant, l.id) = (e.tenant, e.id);--> statement-breakpoint
-- Receipts are filed under their request's session and end user. PostgreSQL reads no JSON that escapes a NUL or half a character, and no name has either.
ALTER TABLE "ledger" ADD COLUMN "session_id" text COLLATE "C", ADD COLUMN "user_id" text COLLATE "C";--> statement-breakpoint
WITH requests AS MATERIALIZED (
  SELECT tenant, id, regexp_replace(coalesce(input, details), '(\\\\)|\\u(?:0000|d[89a-f][0-9a-f]{2})', '\1', 'gi')::json -> CASE WHEN input IS NULL THEN 'subject' ELSE 'request' END AS request
  FROM "ledger" WHERE kind = 'receipt' AND details IS NOT NULL
), names AS MATERIALIZED (
  SELECT tenant, id, request ->> 'session_id' AS session_id, request ->> 'user_id' AS user_id FROM requests
)
UPDATE "ledger" l SET session_id = n.session_id, user_id = n.user_id FROM names n WHERE (l.tenant, l.id) = (n.tenant, n.id) AND coalesce(n.session_id, n.user_id) IS NOT NULL;
