// Writes a learned fact, unless something that happened after the user said it has settled the matter.

import { and, eq, gt, inArray, isNull, or } from "drizzle-orm";
import type { Db } from "../../store/database.ts";
import { memories } from "../../store/schema/memory.ts";
import type { MemoryLogEntry } from "../state/changes.ts";
import type { MemoryRow } from "../state/rows.ts";
import { statedAt, supersede } from "../state/write.ts";

const MAX_REPLACED = 100;

/** The memories of the fact's scope that it names or shares a key with, and all that have replaced those since. */
async function rivalsOf(tx: Db, fact: MemoryRow, replaces: string[]): Promise<MemoryRow[]> {
  const named = replaces.filter((id) => /^mem_[0-9a-f]{32}$/.test(id)).slice(0, MAX_REPLACED);
  const recent = or(isNull(memories.retired_at), gt(memories.retired_at, fact.occurred_at));
  const sameKey = fact.profile_key === null ? undefined : and(eq(memories.profile_key, fact.profile_key), recent);
  const rivals = new Map<string, MemoryRow>();
  for (let which = or(inArray(memories.id, named), sameKey); which; ) {
    const found = await tx
      .select()
      .from(memories)
      .where(and(eq(memories.scope, fact.scope), which));
    for (const rival of found) rivals.set(rival.id, rival);
    const successors = found.flatMap(({ superseded_by: id }) => (id === null || rivals.has(id) ? [] : [id]));
    which = successors.length > 0 ? inArray(memories.id, successors) : undefined;
  }
  return [...rivals.values()];
}

/** Answers with the ids of the facts that were written. */
export async function settleFacts(
  tx: Db,
  changes: MemoryLogEntry[],
  facts: { row: MemoryRow; replaces: string[] }[],
): Promise<string[]> {
  const written = new Set<string>();
  for (const { row, replaces } of facts) {
    const rivals = await rivalsOf(tx, row, replaces);
    if (rivals.some((rival) => (rival.retired_at ?? statedAt(rival)) > row.occurred_at)) continue;
    // Two facts of one turn may both replace an old one. The second does not replace the first unless they share a key.
    const old = rivals.filter(
      ({ id, retired_at, profile_key }) =>
        retired_at === null && (!written.has(id) || (profile_key !== null && profile_key === row.profile_key)),
    );
    row.profile_key ??= old.find(({ profile_key }) => profile_key !== null)?.profile_key ?? null;
    if (old.some(({ content }) => content !== row.content)) row.kind = "revision";
    await supersede(tx, changes, old, row);
    for (const { id } of old) written.delete(id);
    written.add(row.id);
  }
  return [...written];
}
