// Writes memories and retires those that they replace, inside a transaction of the change log.

import { and, eq, inArray, isNull } from "drizzle-orm";
import { newId } from "../../ids.ts";
import type { Db } from "../../store/database.ts";
import { insertRows, row } from "../../store/insert.ts";
import { memories } from "../../store/schema/memory.ts";
import type { Scope } from "../memory.ts";
import type { Change } from "./changes.ts";
import { type MemoryRow, scopeColumns, scopeOf } from "./rows.ts";

type Given = "content" | "kind" | "session_id" | "run_id" | "metadata" | "profile_key" | "occurred_at";
export type Draft = Scope & Partial<Pick<MemoryRow, Given>> & { content: string };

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
export function changesOf(written: MemoryRow[], retired: (Scope & { id: string; scope: string })[] = []): Change[] {
  const changes = new Map<string, Change & { type: "memories" }>();
  for (const [list, rows] of [["written", written] as const, ["retired", retired] as const]) {
    for (const each of rows) {
      const change = changes.get(each.scope) ?? { type: "memories", scope: scopeOf(each), written: [], retired: [] };
      changes.set(each.scope, change);
      change[list].push(each.id);
    }
  }
  return [...changes.values()];
}

export async function supersede(tx: Db, changes: Change[], old: MemoryRow[], successor: MemoryRow): Promise<void> {
  await insertRows(tx, [row(memories, successor)]);
  const ids = old.map(({ id }) => id);
  const retirement = { retired_at: statedAt(successor), superseded_by: successor.id, embedding: null };
  if (ids.length > 0) await tx.update(memories).set(retirement).where(inArray(memories.id, ids));
  changes.push(...changesOf([successor], old));
}

/** Of two memories with one profile key, the later event is current, whichever was written first. */
export async function insert(tx: Db, changes: Change[], rows: MemoryRow[]): Promise<void> {
  const plain = rows.filter(({ profile_key }) => profile_key === null);
  await insertRows(
    tx,
    plain.map((values) => row(memories, values)),
  );
  changes.push(...changesOf(plain));
  for (const fact of rows) {
    if (fact.profile_key === null) continue;
    const sameKey = and(eq(memories.scope, fact.scope), eq(memories.profile_key, fact.profile_key));
    const current = await tx
      .select()
      .from(memories)
      .where(and(sameKey, isNull(memories.retired_at)));
    const later = current.find((other) => statedAt(other) > statedAt(fact));
    if (later) {
      Object.assign(fact, { retired_at: statedAt(later), superseded_by: later.id, embedding: null });
      await insertRows(tx, [row(memories, fact)]);
    } else {
      await supersede(tx, changes, current, fact);
    }
  }
}
