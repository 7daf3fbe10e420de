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
CREATE UNIQUE INDEX "collections_tenant_index" ON "collections" USING btree ("tenant") WHERE "collections"."is_default";--> statement-breakpoint
CREATE INDEX "keys_tenant_principal_index" ON "keys" USING btree ("tenant","principal");