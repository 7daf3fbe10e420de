CREATE SEQUENCE "public"."event_ids" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1;--> statement-breakpoint
CREATE SEQUENCE "public"."subscription_ids" INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START WITH 1 CACHE 1;--> statement-breakpoint
CREATE TABLE "cases" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"body" text NOT NULL,
	"ends_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "webhook_deliveries" (
	"receiver" text COLLATE "C" NOT NULL,
	"event_id" bigint NOT NULL,
	"attempts" integer NOT NULL,
	"due_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "webhook_deliveries_event_id_receiver_pk" PRIMARY KEY("event_id","receiver")
);
--> statement-breakpoint
CREATE TABLE "events" (
	"id" bigint PRIMARY KEY DEFAULT (case when pg_advisory_xact_lock(1, 1) is not null then nextval('event_ids') end) NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"principal" text COLLATE "C" NOT NULL,
	"type" text COLLATE "C" NOT NULL,
	"hold_id" text COLLATE "C" NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"tool" text COLLATE "C" NOT NULL,
	"verdict" text COLLATE "C" NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "holds" (
	"tenant" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"status" text COLLATE "C" NOT NULL,
	"principal" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"verdict" text COLLATE "C" NOT NULL,
	"tool" text COLLATE "C" NOT NULL,
	"call_digest" text COLLATE "C" NOT NULL,
	"join_key" text COLLATE "C",
	"case_id" text COLLATE "C" NOT NULL,
	"call" text NOT NULL,
	"terms" text NOT NULL,
	"voter_groups" text[] NOT NULL,
	"votes" text NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL,
	"waiting_until" timestamp (3) with time zone,
	"finished_at" timestamp (3) with time zone,
	CONSTRAINT "holds_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
CREATE TABLE "webhook_cursors" (
	"receiver" text COLLATE "C" PRIMARY KEY NOT NULL,
	"event_id" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "deployment" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL
);
--> statement-breakpoint
CREATE TABLE "idempotency_claims" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"lease_until" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "stored_replies" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"fingerprint" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C",
	"user_id" text COLLATE "C",
	"reply" text,
	"error_code" text COLLATE "C",
	"memory_ids" text[],
	"replay_until" timestamp (3) with time zone NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "collections" (
	"tenant" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"is_default" boolean NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "collections_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
CREATE TABLE "keys" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"hash" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"principal" text COLLATE "C" NOT NULL,
	"roles" text[] NOT NULL,
	"groups" text[] NOT NULL,
	"profile" text COLLATE "C",
	"root" boolean NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	"revoked_at" timestamp (3) with time zone,
	CONSTRAINT "keys_hash_unique" UNIQUE("hash")
);
--> statement-breakpoint
CREATE TABLE "chat_turns" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"scope" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"agent_id" text COLLATE "C",
	"session_id" text COLLATE "C" NOT NULL,
	"messages" text NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "memories" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"scope" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"agent_id" text COLLATE "C",
	"session_id" text COLLATE "C",
	"run_id" text COLLATE "C",
	"kind" text COLLATE "C" NOT NULL,
	"content" text,
	"metadata" text,
	"profile_key" text COLLATE "C",
	"occurred_at" timestamp (3) with time zone NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	"retired_at" timestamp (3) with time zone,
	"superseded_by" text COLLATE "C",
	"embedding_model" text COLLATE "C" NOT NULL,
	"embedding" text
);
--> statement-breakpoint
CREATE TABLE "memory_changes" (
	"position" bigint PRIMARY KEY NOT NULL,
	"changes" text NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "memory_feedback" (
	"memory_id" text COLLATE "C" NOT NULL,
	"query" text COLLATE "C" NOT NULL,
	"scope" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C" NOT NULL,
	"relevant" integer NOT NULL,
	"not_relevant" integer NOT NULL,
	CONSTRAINT "memory_feedback_memory_id_query_pk" PRIMARY KEY("memory_id","query")
);
--> statement-breakpoint
CREATE TABLE "memory_jobs" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"scope" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"agent_id" text COLLATE "C",
	"session_id" text COLLATE "C",
	"run_id" text COLLATE "C",
	"input" text,
	"status" text COLLATE "C" NOT NULL,
	"attempts" integer NOT NULL,
	"lease" text COLLATE "C",
	"busy_until" timestamp (3) with time zone,
	"memory_ids" text,
	"error" text,
	"occurred_at" timestamp (3) with time zone NOT NULL,
	"finished_at" timestamp (3) with time zone
);
--> statement-breakpoint
CREATE TABLE "decisions" (
	"tenant" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"idempotency_key" text COLLATE "C",
	"collection_id" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"subject" text NOT NULL,
	"decided_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "decisions_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
CREATE TABLE "outcomes" (
	"tenant" text COLLATE "C" NOT NULL,
	"decision_id" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"policy_key" text COLLATE "C",
	"action_key" text COLLATE "C",
	"evidence_key" text COLLATE "C",
	"success" boolean NOT NULL,
	"reporter" text COLLATE "C" NOT NULL,
	"decided_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "outcomes_tenant_decision_id_pk" PRIMARY KEY("tenant","decision_id")
);
--> statement-breakpoint
CREATE TABLE "policies" (
	"address" text COLLATE "C" PRIMARY KEY NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"collection_id" text COLLATE "C" NOT NULL,
	"user_id" text COLLATE "C",
	"policy_key" text COLLATE "C" NOT NULL,
	"revision" integer NOT NULL,
	"context_schema" text,
	"configuration" text NOT NULL,
	"epochs" text NOT NULL,
	"updated_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "bundles" (
	"digest" text COLLATE "C" PRIMARY KEY NOT NULL,
	"archive_base64" text NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "ledger" (
	"tenant" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"kind" text COLLATE "C" NOT NULL,
	"chain" text COLLATE "C" NOT NULL,
	"seq" bigint NOT NULL,
	"jws" text NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	"verdict" text COLLATE "C",
	"tool" text COLLATE "C",
	"principal" text COLLATE "C",
	"policy_key" text COLLATE "C",
	"details" text,
	"input" text,
	CONSTRAINT "ledger_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
CREATE TABLE "signing_keys" (
	"kid" text COLLATE "C" PRIMARY KEY NOT NULL,
	"jwk" text NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
ALTER TABLE "webhook_deliveries" ADD CONSTRAINT "webhook_deliveries_event_id_events_id_fk" FOREIGN KEY ("event_id") REFERENCES "public"."events"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memory_feedback" ADD CONSTRAINT "memory_feedback_memory_id_memories_id_fk" FOREIGN KEY ("memory_id") REFERENCES "public"."memories"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "cases_ends_at_index" ON "cases" USING btree ("ends_at");--> statement-breakpoint
CREATE INDEX "webhook_deliveries_receiver_due_at_event_id_index" ON "webhook_deliveries" USING btree ("receiver","due_at","event_id");--> statement-breakpoint
CREATE INDEX "events_tenant_id_index" ON "events" USING btree ("tenant","id");--> statement-breakpoint
CREATE INDEX "holds_tenant_status_id_index" ON "holds" USING btree ("tenant","status","id");--> statement-breakpoint
CREATE INDEX "holds_tenant_tool_id_index" ON "holds" USING btree ("tenant","tool","id");--> statement-breakpoint
CREATE INDEX "holds_tenant_principal_id_index" ON "holds" USING btree ("tenant","principal","id");--> statement-breakpoint
CREATE INDEX "holds_case_id_index" ON "holds" USING btree ("case_id");--> statement-breakpoint
CREATE INDEX "holds_expires_at_index" ON "holds" USING btree ("expires_at") WHERE "holds"."finished_at" is null;--> statement-breakpoint
CREATE INDEX "holds_join_key_index" ON "holds" USING btree ("join_key") WHERE "holds"."finished_at" is null and "holds"."join_key" is not null;--> statement-breakpoint
CREATE INDEX "holds_finished_at_index" ON "holds" USING btree ("finished_at") WHERE "holds"."finished_at" is not null;--> statement-breakpoint
CREATE INDEX "stored_replies_expires_at_index" ON "stored_replies" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "stored_replies_tenant_user_id_index" ON "stored_replies" USING btree ("tenant","user_id");--> statement-breakpoint
CREATE INDEX "stored_replies_memory_ids_index" ON "stored_replies" USING gin ("memory_ids") WHERE "stored_replies"."memory_ids" is not null;--> statement-breakpoint
CREATE UNIQUE INDEX "collections_tenant_index" ON "collections" USING btree ("tenant") WHERE "collections"."is_default";--> statement-breakpoint
CREATE INDEX "keys_tenant_principal_index" ON "keys" USING btree ("tenant","principal");--> statement-breakpoint
CREATE INDEX "chat_turns_scope_session_id_id_index" ON "chat_turns" USING btree ("scope","session_id","id");--> statement-breakpoint
CREATE INDEX "chat_turns_tenant_user_id_index" ON "chat_turns" USING btree ("tenant","user_id");--> statement-breakpoint
CREATE INDEX "memories_scope_id_index" ON "memories" USING btree ("scope","id");--> statement-breakpoint
CREATE INDEX "memories_collection_id_id_index" ON "memories" USING btree ("collection_id","id");--> statement-breakpoint
CREATE INDEX "memories_tenant_user_id_index" ON "memories" USING btree ("tenant","user_id");--> statement-breakpoint
CREATE INDEX "memories_scope_profile_key_index" ON "memories" USING btree ("scope","profile_key") WHERE "memories"."profile_key" is not null;--> statement-breakpoint
CREATE INDEX "memories_embedding_model_index" ON "memories" USING btree ("embedding_model") WHERE "memories"."retired_at" is null;--> statement-breakpoint
CREATE INDEX "memories_retired_at_index" ON "memories" USING btree ("retired_at") WHERE "memories"."retired_at" is not null;--> statement-breakpoint
CREATE INDEX "memories_superseded_by_index" ON "memories" USING btree ("superseded_by") WHERE "memories"."superseded_by" is not null;--> statement-breakpoint
CREATE INDEX "memory_feedback_scope_query_index" ON "memory_feedback" USING btree ("scope","query");--> statement-breakpoint
CREATE INDEX "memory_feedback_collection_id_query_index" ON "memory_feedback" USING btree ("collection_id","query");--> statement-breakpoint
CREATE INDEX "memory_jobs_scope_id_index" ON "memory_jobs" USING btree ("scope","id") WHERE "memory_jobs"."finished_at" is null;--> statement-breakpoint
CREATE INDEX "memory_jobs_finished_at_index" ON "memory_jobs" USING btree ("finished_at") WHERE "memory_jobs"."finished_at" is not null;--> statement-breakpoint
CREATE INDEX "memory_jobs_tenant_user_id_index" ON "memory_jobs" USING btree ("tenant","user_id");--> statement-breakpoint
CREATE UNIQUE INDEX "decisions_tenant_idempotency_key_index" ON "decisions" USING btree ("tenant","idempotency_key");--> statement-breakpoint
CREATE INDEX "decisions_tenant_user_id_index" ON "decisions" USING btree ("tenant","user_id");--> statement-breakpoint
CREATE INDEX "outcomes_evidence_key_decided_at_decision_id_index" ON "outcomes" USING btree ("evidence_key","decided_at","decision_id");--> statement-breakpoint
CREATE INDEX "outcomes_scope_index" ON "outcomes" USING btree ("tenant","collection_id","user_id","decided_at");--> statement-breakpoint
CREATE INDEX "outcomes_tenant_user_id_index" ON "outcomes" USING btree ("tenant","user_id");--> statement-breakpoint
CREATE INDEX "policies_tenant_collection_id_policy_key_index" ON "policies" USING btree ("tenant","collection_id","policy_key");--> statement-breakpoint
CREATE UNIQUE INDEX "ledger_tenant_chain_seq_index" ON "ledger" USING btree ("tenant","chain","seq");--> statement-breakpoint
CREATE INDEX "ledger_tenant_verdict_id_index" ON "ledger" USING btree ("tenant","verdict","id") WHERE "ledger"."verdict" <> 'ACT';--> statement-breakpoint
CREATE INDEX "ledger_tenant_tool_id_index" ON "ledger" USING btree ("tenant","tool","id");--> statement-breakpoint
CREATE INDEX "ledger_tenant_principal_id_index" ON "ledger" USING btree ("tenant","principal","id");--> statement-breakpoint
CREATE INDEX "ledger_tenant_policy_key_id_index" ON "ledger" USING btree ("tenant","policy_key","id");--> statement-breakpoint
CREATE INDEX "ledger_created_at_index" ON "ledger" USING btree ("created_at") WHERE "ledger"."details" is not null;--> statement-breakpoint
-- By hand, since drizzle has no storage settings. These rows are just over the 2 KB at which they would be compressed and split.
ALTER TABLE "ledger" SET (toast_tuple_target = 8160);--> statement-breakpoint
ALTER TABLE "cases" SET (toast_tuple_target = 8160);--> statement-breakpoint
ALTER TABLE "stored_replies" SET (toast_tuple_target = 8160);
