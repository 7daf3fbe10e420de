CREATE TABLE "hold_waiters" (
	"hold_id" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"arrived_at" timestamp (3) with time zone NOT NULL,
	"until" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "hold_waiters_hold_id_id_pk" PRIMARY KEY("hold_id","id")
);
--> statement-breakpoint
CREATE TABLE "budget_counters" (
	"tenant" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"name" text NOT NULL,
	"key" text NOT NULL,
	"state" text,
	"expires_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "budget_counters_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
CREATE TABLE "provider_ids" (
	"digest" text COLLATE "C" NOT NULL,
	"tenant" text COLLATE "C" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "withheld_replies" (
	"tenant" text COLLATE "C" NOT NULL,
	"key" text COLLATE "C" NOT NULL,
	"calls" text NOT NULL,
	"last_attempt" text,
	"created_at" timestamp (3) with time zone DEFAULT now() NOT NULL,
	CONSTRAINT "withheld_replies_tenant_key_pk" PRIMARY KEY("tenant","key")
);
--> statement-breakpoint
CREATE TABLE "freezes" (
	"tenant" text COLLATE "C" NOT NULL,
	"id" text COLLATE "C" NOT NULL,
	"scope" text COLLATE "C" NOT NULL,
	"name" text COLLATE "C" NOT NULL,
	"by" text COLLATE "C" NOT NULL,
	"created_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "freezes_tenant_id_pk" PRIMARY KEY("tenant","id")
);
--> statement-breakpoint
CREATE TABLE "erased_users" (
	"digest" text COLLATE "C" PRIMARY KEY NOT NULL,
	"erased_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "people" (
	"tenant" text COLLATE "C" NOT NULL,
	"principal" text COLLATE "C" NOT NULL,
	"issuer" text COLLATE "C" NOT NULL,
	"subject" text COLLATE "C" NOT NULL,
	CONSTRAINT "people_tenant_principal_pk" PRIMARY KEY("tenant","principal")
);
--> statement-breakpoint
CREATE TABLE "seen_tools" (
	"tenant" text COLLATE "C" NOT NULL,
	"tool" text COLLATE "C" NOT NULL,
	"profile" text COLLATE "C" NOT NULL,
	"definition" text NOT NULL,
	"seen_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "seen_tools_tenant_tool_profile_pk" PRIMARY KEY("tenant","tool","profile")
);
--> statement-breakpoint
CREATE TABLE "unjudged_requests" (
	"tenant" text COLLATE "C" NOT NULL,
	"profile" text COLLATE "C" NOT NULL,
	"code" text COLLATE "C" NOT NULL,
	"count" bigint NOT NULL,
	"message" text NOT NULL,
	"seen_at" timestamp (3) with time zone NOT NULL,
	CONSTRAINT "unjudged_requests_tenant_profile_code_pk" PRIMARY KEY("tenant","profile","code")
);
--> statement-breakpoint
CREATE TABLE "mcp_calls" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"principal" text COLLATE "C" NOT NULL,
	"session" text COLLATE "C" NOT NULL,
	"named" boolean NOT NULL,
	"position" integer,
	"replica" text COLLATE "C" NOT NULL,
	"receipt_id" text COLLATE "C" NOT NULL,
	"call" text,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "mcp_pins" (
	"tenant" text COLLATE "C" NOT NULL,
	"server" text COLLATE "C" NOT NULL,
	"digests" text NOT NULL,
	"pinned" text NOT NULL,
	"changed" text NOT NULL,
	CONSTRAINT "mcp_pins_tenant_server_pk" PRIMARY KEY("tenant","server")
);
--> statement-breakpoint
CREATE TABLE "mcp_repeats" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"state" text NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "mcp_replicas" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"open_from" text COLLATE "C" NOT NULL,
	"lease_until" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "mcp_results" (
	"call_id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"content" text NOT NULL
);
--> statement-breakpoint
CREATE TABLE "mcp_sessions" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"tenant" text COLLATE "C" NOT NULL,
	"principal" text COLLATE "C" NOT NULL,
	"server" text COLLATE "C" NOT NULL,
	"handshake" text NOT NULL,
	"expires_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "parts" (
	"id" text COLLATE "C" PRIMARY KEY NOT NULL,
	"previous" text COLLATE "C",
	"text" text NOT NULL,
	"characters" bigint NOT NULL
);
--> statement-breakpoint
CREATE TABLE "released_parts" (
	"id" text COLLATE "C" NOT NULL
);
--> statement-breakpoint
CREATE TABLE "slack_messages" (
	"tenant" text COLLATE "C" NOT NULL,
	"hold_id" text COLLATE "C" NOT NULL,
	"channel" text COLLATE "C" NOT NULL,
	"ts" text COLLATE "C" NOT NULL,
	"digest" text COLLATE "C" NOT NULL,
	CONSTRAINT "slack_messages_tenant_hold_id_channel_pk" PRIMARY KEY("tenant","hold_id","channel")
);
--> statement-breakpoint
CREATE TABLE "slack_turns" (
	"tenant" text COLLATE "C" PRIMARY KEY NOT NULL,
	"free_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE TABLE "ledger_runs" (
	"tenant" text COLLATE "C" NOT NULL,
	"number" bigint NOT NULL,
	"chain" text COLLATE "C" NOT NULL,
	"first_seq" bigint NOT NULL,
	"last_seq" bigint NOT NULL,
	CONSTRAINT "ledger_runs_tenant_number_pk" PRIMARY KEY("tenant","number")
);
--> statement-breakpoint
CREATE TABLE "webhook_receipt_cursors" (
	"receiver" text COLLATE "C" PRIMARY KEY NOT NULL,
	"entry_id" text COLLATE "C" NOT NULL,
	"attempts" integer NOT NULL,
	"due_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
DROP INDEX "keys_tenant_principal_index";--> statement-breakpoint
DROP INDEX "holds_join_key_index";--> statement-breakpoint
ALTER TABLE "cases" ADD COLUMN "body_part" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "end_user_names" text;--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "join_basis" text;--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "original_id" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "superseded_by" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "reuse_scope" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "standing_until" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "holds" ADD COLUMN "reuse_of" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "webhook_cursors" ADD COLUMN "paused_until" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "stored_replies" ADD COLUMN "provisional" boolean;--> statement-breakpoint
ALTER TABLE "keys" ADD COLUMN "expires_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "keys" ADD COLUMN "issuer" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "keys" ADD COLUMN "signed_out_at" timestamp (3) with time zone;--> statement-breakpoint
ALTER TABLE "chat_turns" ADD COLUMN "memory_ids" text[];--> statement-breakpoint
ALTER TABLE "ledger" ADD COLUMN "input_part" text COLLATE "C";--> statement-breakpoint
ALTER TABLE "mcp_results" ADD CONSTRAINT "mcp_results_call_id_mcp_calls_id_fk" FOREIGN KEY ("call_id") REFERENCES "public"."mcp_calls"("id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "slack_messages" ADD CONSTRAINT "slack_messages_tenant_hold_id_holds_tenant_id_fk" FOREIGN KEY ("tenant","hold_id") REFERENCES "public"."holds"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "budget_counters_expires_at_index" ON "budget_counters" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "provider_ids_digest_index" ON "provider_ids" USING btree ("digest");--> statement-breakpoint
CREATE INDEX "withheld_replies_created_at_index" ON "withheld_replies" USING btree ("created_at");--> statement-breakpoint
CREATE UNIQUE INDEX "people_tenant_issuer_subject_index" ON "people" USING btree ("tenant","issuer","subject");--> statement-breakpoint
CREATE INDEX "seen_tools_seen_at_index" ON "seen_tools" USING btree ("seen_at");--> statement-breakpoint
CREATE INDEX "mcp_calls_tenant_principal_id_index" ON "mcp_calls" USING btree ("tenant","principal","id");--> statement-breakpoint
CREATE INDEX "mcp_calls_session_id_index" ON "mcp_calls" USING btree ("session","id") WHERE "mcp_calls"."named";--> statement-breakpoint
CREATE UNIQUE INDEX "mcp_calls_session_position_index" ON "mcp_calls" USING btree ("session","position") WHERE "mcp_calls"."position" is not null;--> statement-breakpoint
CREATE INDEX "mcp_calls_expires_at_index" ON "mcp_calls" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "mcp_repeats_expires_at_index" ON "mcp_repeats" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "mcp_sessions_expires_at_index" ON "mcp_sessions" USING btree ("expires_at");--> statement-breakpoint
CREATE INDEX "parts_previous_index" ON "parts" USING btree ("previous");--> statement-breakpoint
CREATE INDEX "ledger_runs_tenant_chain_last_seq_index" ON "ledger_runs" USING btree ("tenant","chain","last_seq");--> statement-breakpoint
ALTER TABLE "stored_replies" ADD CONSTRAINT "stored_replies_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "chat_turns" ADD CONSTRAINT "chat_turns_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memories" ADD CONSTRAINT "memories_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "memory_jobs" ADD CONSTRAINT "memory_jobs_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "decisions" ADD CONSTRAINT "decisions_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "outcomes" ADD CONSTRAINT "outcomes_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
ALTER TABLE "policies" ADD CONSTRAINT "policies_in_collection" FOREIGN KEY ("tenant","collection_id") REFERENCES "public"."collections"("tenant","id") ON DELETE cascade ON UPDATE no action;--> statement-breakpoint
CREATE INDEX "cases_body_part_index" ON "cases" USING btree ("body_part") WHERE "cases"."body_part" is not null;--> statement-breakpoint
CREATE INDEX "holds_finished_with_key_index" ON "holds" USING btree ("id") WHERE "holds"."finished_at" is not null and "holds"."join_key" is not null;--> statement-breakpoint
CREATE INDEX "holds_tenant_reuse_scope_index" ON "holds" USING btree ("tenant","reuse_scope") WHERE "holds"."standing_until" is not null;--> statement-breakpoint
CREATE INDEX "holds_reuse_of_index" ON "holds" USING btree ("reuse_of") WHERE "holds"."reuse_of" is not null;--> statement-breakpoint
CREATE INDEX "keys_person_index" ON "keys" USING btree ("tenant",lower("principal"));--> statement-breakpoint
CREATE INDEX "chat_turns_memory_ids_index" ON "chat_turns" USING gin ("memory_ids") WHERE "chat_turns"."memory_ids" is not null;--> statement-breakpoint
CREATE INDEX "ledger_tenant_session_id_id_index" ON "ledger" USING btree ("tenant","session_id","id") WHERE "ledger"."session_id" is not null;--> statement-breakpoint
CREATE INDEX "ledger_tenant_user_id_id_index" ON "ledger" USING btree ("tenant","user_id","id") WHERE "ledger"."user_id" is not null;--> statement-breakpoint
CREATE INDEX "ledger_tenant_about_index" ON "ledger" USING btree ("tenant","about") WHERE "ledger"."about" is not null;--> statement-breakpoint
CREATE INDEX "ledger_withheld_index" ON "ledger" USING btree ("tenant","id") WHERE "ledger"."about" is not null;--> statement-breakpoint
CREATE INDEX "ledger_input_part_index" ON "ledger" USING btree ("input_part") WHERE "ledger"."input_part" is not null;--> statement-breakpoint
CREATE INDEX "holds_join_key_index" ON "holds" USING btree ("join_key") WHERE "holds"."join_key" is not null;