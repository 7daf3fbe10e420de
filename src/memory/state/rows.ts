// How scopes and memories are written in the database.

import { hash } from "node:crypto";
import { and, eq, type SQL, sql } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import type { Db } from "../../store/database.ts";
import { memories } from "../../store/schema/memory.ts";
import type { ExactScope, Memory, MemoryScope, Owner } from "../memory.ts";

export type MemoryRow = typeof memories.$inferSelect;

/** Rows for one statement of a large read or delete, so that other work gets its turn. */
export const STEP = 500;

/** Names are never empty and have no line breaks, so different scopes have different keys. */
export function keyOf({ tenant, collection_id, user_id, agent_id, all }: MemoryScope): string {
  const collection = `${tenant}\n${collection_id}`;
  return hash("sha256", all ? collection : `${collection}\n${user_id ?? ""}\n${agent_id ?? ""}`);
}

export function scopeOf({ tenant, collection_id, user_id, agent_id }: ExactScope): ExactScope {
  return { tenant, collection_id, user_id, agent_id };
}

export function scopeColumns(scope: ExactScope): ExactScope & { scope: string } {
  return { scope: keyOf(scopeOf(scope)), ...scopeOf(scope) };
}

/** A collection's id is unique across tenants, and was checked against the caller's by the route. */
export function within(table: { scope: PgColumn; collection_id: PgColumn }, memoryScope: MemoryScope): SQL {
  return memoryScope.all ? eq(table.collection_id, memoryScope.collection_id) : eq(table.scope, keyOf(memoryScope));
}

export function ownedBy(table: Record<keyof Owner, PgColumn>, owner: Owner): SQL | undefined {
  return and(
    eq(table.tenant, owner.tenant),
    owner.collection_id === undefined ? undefined : eq(table.collection_id, owner.collection_id),
    owner.user_id === undefined ? undefined : eq(table.user_id, owner.user_id),
  );
}

/** Matches one step's worth of the rows that meet `condition`. An array, because `in` may be planned as a full scan. */
export function someOf(table: PgTable & { id: PgColumn }, condition: SQL | undefined): SQL {
  return sql`${table.id} = any(array(select ${table.id} from ${table} where ${condition} limit ${STEP}))`;
}

/** Answers whether more may be left. */
export async function deleteSome(db: Db, table: PgTable & { id: PgColumn }, condition?: SQL): Promise<boolean> {
  return (await db.delete(table).where(someOf(table, condition))).rowCount === STEP;
}

export function encodeVector(vector: Float32Array): string {
  return Buffer.from(vector.buffer, vector.byteOffset, vector.byteLength).toString("base64");
}

export interface Loaded {
  memory: Memory;
  vector: Float32Array | undefined;
  retired: boolean;
}

/** One step of memories, oldest first, with the vectors of `model` alone. */
export async function loadMemories(db: Db, condition: SQL | undefined, model: string | undefined): Promise<Loaded[]> {
  const { id, content, kind, user_id, session_id, profile_key, embedding, embedding_model } = memories;
  const rows = await db
    .select({
      memory: {
        ...{ id, content, kind, user_id, session_id, profile_key },
        occurred_at: sql<number>`(extract(epoch from ${memories.occurred_at}) * 1000)::float8`,
        created_at: sql<number>`(extract(epoch from ${memories.created_at}) * 1000)::float8`,
      },
      vector: sql<string | null>`case when ${embedding_model} = ${model ?? null} then ${embedding} end`,
      retired: sql<boolean>`${memories.retired_at} is not null`,
    })
    .from(memories)
    .where(and(condition, sql`${content} is not null`))
    .orderBy(id)
    .limit(STEP);
  return rows.map(({ memory, vector, retired }) => ({
    memory: memory as Memory,
    vector: vector === null ? undefined : new Float32Array(new Uint8Array(Buffer.from(vector, "base64")).buffer),
    retired,
  }));
}
