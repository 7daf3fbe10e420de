// Stores, lists, revises and deletes memories.

import { and, desc, eq, getTableColumns, inArray, isNotNull, isNull, lt, sql } from "drizzle-orm";
import { CountersignError, notFound } from "../base/errors.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { isCollectionGone } from "../store/failure.ts";
import { insertRows, type Row } from "../store/insert.ts";
import { boundedPageOf, type Page, type PageQuery, readInTurn, SHORT_PAGE_BYTES } from "../store/page.ts";
import { memories, memoryFeedback } from "../store/schema/memory.ts";
import { anyOf } from "../store/sql.ts";
import { daysAgo, sweep } from "../store/sweep.ts";
import type { Embeddings } from "./embeddings.ts";
import { blankTurnsQuoting } from "./history.ts";
import type { ExactScope, MemoryScope, Owner } from "./memory.ts";
import { blankRepliesQuoting } from "./replies.ts";
import type { MemoryChange, StoredMemory } from "./shapes.ts";
import type { MemoryChangeLog, MemoryLogEntry } from "./state/changes.ts";
import { type MemoryRow, ownedBy, STEP, someOf, within } from "./state/rows.ts";
import { changesOf, type Draft, insert, rowOf, supersede } from "./state/write.ts";

const MAX_METADATA = 16_384;

/** A memory of the tenant. Any other scope field that is given must match too. */
export type Address = { id: string; tenant: string } & { [F in keyof ExactScope]?: string | undefined };

function viewOf(row: MemoryRow): StoredMemory {
  const { scope, tenant, retired_at, embedding, embedding_model, ...shown } = row;
  return {
    ...shown,
    content: row.content ?? "",
    status: retired_at ? "superseded" : "current",
    metadata: row.metadata ?? {},
    occurred_at: row.occurred_at.toISOString(),
    created_at: row.created_at.toISOString(),
  };
}

function checkMetadata(metadata: JsonObject | null | undefined): void {
  if (!metadata || Buffer.byteLength(writeJson(metadata)) <= MAX_METADATA) return;
  throw new CountersignError("limit_exceeded", "A memory's metadata may hold 16 KiB of JSON.", { param: "metadata" });
}

export async function findMemory(db: Db, { id, ...scope }: Address): Promise<MemoryRow> {
  const [found] = await db
    .select()
    .from(memories)
    .where(and(eq(memories.id, id), isNotNull(memories.content)));
  const fields = Object.entries(scope) as [keyof ExactScope, string | undefined][];
  if (found && fields.every(([field, value]) => value === undefined || found[field] === value)) return found;
  throw notFound("memory", id);
}

async function blankAllQuoting(db: Db, ids: string[]): Promise<void> {
  await blankRepliesQuoting(db, ids);
  await blankTurnsQuoting(db, ids);
}

export class Memories {
  readonly #db: Db;
  readonly #changes: MemoryChangeLog;
  readonly #embeddings: Embeddings;
  readonly #insertOne: (row: MemoryRow) => Promise<unknown>;

  constructor({ db, changes, embeddings }: { db: Db; changes: MemoryChangeLog; embeddings: Embeddings }) {
    this.#db = db;
    this.#changes = changes;
    this.#embeddings = embeddings;
    this.#insertOne = batched((rows: MemoryRow[]) => this.#insert(rows).then(() => rows));
  }

  /** All or none, in order. They can be found as soon as it resolves. The row of `replyRow` commits with them. */
  async add(drafts: Draft[], replyRow?: (stored: StoredMemory[]) => Row): Promise<StoredMemory[]> {
    for (const { metadata } of drafts) checkMetadata(metadata);
    const rows = drafts.map(rowOf);
    await this.#embeddings.attach(rows);
    const alone = (): Promise<void> => this.#insert(rows, rows[0]?.tenant, replyRow);
    if (rows.length !== 1 || replyRow) await alone();
    // The deleted collection may be that of another write in the batch.
    else
      await this.#insertOne(rows[0] as MemoryRow).catch((error) =>
        isCollectionGone(error) ? alone() : Promise.reject(error),
      );
    return rows.map(viewOf);
  }

  async get(address: Address): Promise<StoredMemory> {
    return viewOf(await findMemory(this.#db, address));
  }

  async list(memoryScope: MemoryScope, { limit, cursor }: PageQuery): Promise<Page<StoredMemory>> {
    const db = this.#db;
    const current = isNull(memories.retired_at);
    const size = sql<number>`coalesce(octet_length(${memories.content}), 0) + coalesce(octet_length(${memories.metadata}), 0)`;
    const found = await db
      .select({ id: memories.id, bytes: size })
      .from(memories)
      .where(and(within(memories, memoryScope), current, cursor ? lt(memories.id, cursor) : undefined))
      .orderBy(desc(memories.id))
      .limit(limit + 1);
    const { items, next_cursor, bytes } = boundedPageOf(found, limit, SHORT_PAGE_BYTES);
    const ids = items.map(({ id }) => id);
    const rows = await readInTurn(db, memoryScope.tenant, bytes, () =>
      db
        .select({ ...getTableColumns(memories), embedding: sql<null>`null` })
        .from(memories)
        .where(and(anyOf(memories.id, ids), current))
        .orderBy(desc(memories.id)),
    );
    return { items: rows.map(viewOf), next_cursor };
  }

  /** Answers with the new memory that takes its place. */
  async revise(address: Address, change: Pick<MemoryChange, "content" | "metadata">): Promise<StoredMemory> {
    checkMetadata(change.metadata);
    const old = await findMemory(this.#db, address);
    const { content = old.content ?? "", metadata = old.metadata } = change;
    const occurred_at = content === old.content ? old.occurred_at : undefined;
    const revision = rowOf({ ...old, content, metadata, kind: "revision", occurred_at });
    await this.#embeddings.attach([revision]);
    await this.#changes.commit(async (tx, changes) => {
      const { superseded_by } = await findMemory(tx, address);
      if (superseded_by === null) return supersede(tx, changes, [old], revision);
      throw new CountersignError("invalid_state", `This memory was replaced by ${superseded_by}. Change that one.`);
    }, address.tenant);
    return viewOf(revision);
  }

  /** Erases its text, and that of the memories it replaced. */
  async remove(address: Address): Promise<void> {
    await this.#erasing(address.tenant, blankRepliesQuoting, async (tx, changes) => {
      const found = await findMemory(tx, address);
      const blank = { content: null, metadata: null, embedding: null };
      await tx
        .update(memories)
        .set({ ...blank, retired_at: found.retired_at ?? new Date() })
        .where(eq(memories.id, found.id));
      await tx.delete(memoryFeedback).where(eq(memoryFeedback.memory_id, found.id));
      const versions: string[] = [];
      for (let ids = [found.id]; ids.length > 0; ) {
        versions.push(...ids);
        const earlier = tx.update(memories).set(blank).where(inArray(memories.superseded_by, ids));
        ids = (await earlier.returning({ id: memories.id })).map(({ id }) => id);
      }
      changes.push(...changesOf([], [found]));
      return versions;
    });
  }

  /**
   * With their feedback. Answers with the number of current memories that there were.
   * `last` runs when none is left, before any replica can write another.
   */
  async erase(owner: Owner, last?: (tx: Db) => Promise<unknown>): Promise<number> {
    const { id, scope, tenant, collection_id, user_id, agent_id, retired_at } = memories;
    let count = 0;
    for (let more = true; more; ) {
      const ids = await this.#erasing(owner.tenant, blankAllQuoting, async (tx, changes) => {
        const erased = await tx
          .delete(memories)
          .where(someOf(memories, ownedBy(memories, owner)))
          .returning({ id, scope, tenant, collection_id, user_id, agent_id, retired_at });
        const current = erased.filter((row) => row.retired_at === null);
        changes.push(...changesOf([], current));
        count += current.length;
        if (erased.length < STEP) await last?.(tx);
        return erased.map((row) => row.id);
      });
      more = ids.length === STEP;
    }
    return count;
  }

  /** Removes memories that were retired more than `days` ago. */
  sweep(days: number): Promise<boolean> {
    const then = daysAgo(days);
    // `retired_at` is when its successor was stated, which may be long before that was written.
    const old = sql`retired_at < ${then} and created_at < ${then} and not exists (
      select from memories as successor where successor.id = memories.superseded_by and successor.created_at >= ${then})`;
    return sweep(this.#db, memories, old);
  }

  /** `work` answers with the ids of the memories whose text it erased, and `blank` erases what quotes them. */
  async #erasing(
    tenant: string,
    blank: typeof blankRepliesQuoting,
    work: (tx: Db, changes: MemoryLogEntry[]) => Promise<string[]>,
  ): Promise<string[]> {
    const ids = await this.#changes.commit(async (tx, changes) => {
      const erased = await work(tx, changes);
      await blank(tx, erased);
      return erased;
    }, tenant);
    // Again, for what was stored during the transaction.
    await blank(this.#db, ids);
    return ids;
  }

  #insert(rows: MemoryRow[], tenant?: string, replyRow?: (stored: StoredMemory[]) => Row): Promise<void> {
    return this.#changes.commit(async (tx, changes) => {
      await insert(tx, changes, rows);
      if (replyRow) await insertRows(tx, [replyRow(rows.map(viewOf))]);
    }, tenant);
  }
}
