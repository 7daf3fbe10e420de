CREATE TABLE "mcp_cancellations" (
	"key" text COLLATE "C" PRIMARY KEY NOT NULL,
	"cancelled_at" timestamp (3) with time zone NOT NULL
);
--> statement-breakpoint
CREATE INDEX "mcp_cancellations_cancelled_at_index" ON "mcp_cancellations" USING btree ("cancelled_at");