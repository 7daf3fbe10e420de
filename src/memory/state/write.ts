// Writes memories and retires those that they replace, inside a transaction of the change log.

import { and, inArray, isNotNull, isNull, sql } from "drizzle-orm";
import { newId } from "../../base/ids.ts";
import type { Db } from "../../store/database.ts";
import { insertRows, row } from "../../store/insert.ts";
import { memories } from "../../store/schema/memory.ts";
import type { ExactScope } from "../memory.ts";
import type { MemoryLogEntry } from "./changes.ts";
import { type MemoryRow, scopeColumns, scopeOf } from "./rows.ts";

type Given = "content" | "kind" | "session_id" | "run_id" | "metadata" | "profile_key" | "occurred_at";
export type Draft = ExactScope & Partial<Pick<MemoryRow, Given>> & { content: string };

export function rowOf(draft: Draft): MemoryRow {
  const now = new Date();
  return {
    id: newId("mem"),
    ...scopeColumns(draft),
    session_id: draft.session_id ?? null,
    run_id: draft.run_id ?? null,
    kind: draft.kind ?? "episode",
    content: draft.content,
    metadata: draft.metadata ?? null,
    profile_key: draft.profile_key ?? null,
    occurred_at: draft.occurred_at ?? now,
    created_at: now,
    retired_at: null,
    superseded_by: null,
    embedding_model: "",
    embedding: null,
  };
}

/** When a memory was stated. One about a future date must not hold off corrections until then. */
export function statedAt({ occurred_at, created_at }: MemoryRow): Date {
  return occurred_at < created_at ? occurred_at : created_at;
}

/** One change for each scope. */
export function changesOf(
  written: MemoryRow[],
  retired: (ExactScope & { id: string; scope: string })[] = [],
): MemoryLogEntry[] {
  const changes = new Map<string, MemoryLogEntry & { type: "memories" }>();
  for (const [list, rows] of [["written", written] as const, ["retired", retired] as const]) {
    for (const each of rows) {
      const change = changes.get(each.scope) ?? { type: "memories", scope: scopeOf(each), written: [], retired: [] };
      changes.set(each.scope, change);
      change[list].push(each.id);
    }
  }
  return [...changes.values()];
}

function retirementBy(successor: MemoryRow): Pick<MemoryRow, "retired_at" | "superseded_by" | "embedding"> {
  return { retired_at: statedAt(successor), superseded_by: successor.id, embedding: null };
}

export async function supersede(
  tx: Db,
  changes: MemoryLogEntry[],
  old: MemoryRow[],
  successor: MemoryRow,
): Promise<void> {
  await insertRows(tx, [row(memories, successor)]);
  const ids = old.map(({ id }) => id);
  if (ids.length > 0) await tx.update(memories).set(retirementBy(successor)).where(inArray(memories.id, ids));
  changes.push(...changesOf([successor], old));
}

const slotOf = ({ scope, profile_key }: MemoryRow): string => `${scope}\n${profile_key}`;

async function currentFacts(tx: Db, facts: MemoryRow[]): Promise<MemoryRow[]> {
  if (facts.length === 0) return [];
  const scopes = sql.param(facts.map(({ scope }) => scope));
  const keys = sql.param(facts.map(({ profile_key }) => profile_key));
  const sameKey = sql`(scope, profile_key) in (select * from unnest(${scopes}::text[], ${keys}::text[]))`;
  return tx
    .select()
    .from(memories)
    .where(and(sameKey, isNotNull(memories.profile_key), isNull(memories.retired_at)));
}

/**
 * Of two memories with one profile key, the later event is current, whichever was written first.
 * It takes three statements at most, since every other write to memory waits for it.
 */
export async function insert(tx: Db, changes: MemoryLogEntry[], rows: MemoryRow[]): Promise<void> {
  const facts = rows.filter(({ profile_key }) => profile_key !== null);
  const stored = await currentFacts(tx, facts);
  const current = new Map<string, MemoryRow>();
  for (const fact of [...stored, ...facts]) {
    const rival = current.get(slotOf(fact));
    const [earlier, later] = rival && statedAt(rival) > statedAt(fact) ? [fact, rival] : [rival, fact];
    if (earlier) Object.assign(earlier, retirementBy(later));
    current.set(slotOf(fact), later);
  }
  await insertRows(
    tx,
    rows.map((values) => row(memories, values)),
  );
  const retired = stored.filter(({ retired_at }) => retired_at !== null);
  if (retired.length > 0) {
    const given = JSON.stringify(
      retired.map(({ id, retired_at, superseded_by }) => ({ id, retired_at, superseded_by })),
    );
    await tx.execute(sql`
      update memories set retired_at = given.retired_at, superseded_by = given.superseded_by, embedding = null
      from json_to_recordset(${given}) as given (id text, retired_at timestamptz, superseded_by text)
      where memories.id = given.id`);
  }
  const written = rows.filter(({ retired_at }) => retired_at === null);
  changes.push(...changesOf(written, retired));
}
