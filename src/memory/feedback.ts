// Counts how often a memory was marked relevant, or not, to one exact query.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, isNull, sql } from "drizzle-orm";
import { digestOf } from "../base/json/canonical.ts";
import { Closed, Name } from "../base/json/shape.ts";
import type { Db } from "../store/database.ts";
import { memories, memoryFeedback } from "../store/schema/memory.ts";
import { type Address, findMemory } from "./memories.ts";
import type { MemoryScope } from "./memory.ts";
import { ScopeFields } from "./shapes.ts";
import type { MemoryChangeLog } from "./state/changes.ts";
import { Presence, scopesIn } from "./state/presence.ts";
import { keyOf, scopeOf, within } from "./state/rows.ts";

export const FeedbackRequest = Closed({
  memory_id: Name(),
  query: Type.String({ minLength: 1, description: "The user's message or search query, exactly." }),
  is_relevant: Type.Boolean(),
  ...ScopeFields.properties,
});

export const Votes = Closed({ memory_id: Type.String(), relevant: Type.Integer(), not_relevant: Type.Integer() });
export type Votes = Static<typeof Votes>;

const MAX_MEMORIES = 200;
const { memory_id, relevant, not_relevant } = memoryFeedback;

export class Feedback {
  readonly #db: Db;
  readonly #changes: MemoryChangeLog;
  readonly #presence: Presence;

  constructor({ db, changes }: { db: Db; changes: MemoryChangeLog }) {
    this.#db = db;
    this.#changes = changes;
    this.#presence = new Presence(() => scopesIn(db, memoryFeedback));
    changes.follow((all) => {
      for (const change of all) {
        if (change.type === "reset") this.#presence.reset();
        if (change.type === "feedback") this.#presence.add(keyOf(change.scope));
      }
    });
  }

  /** Answers with the counts so far. */
  record(address: Address, query: string, isRelevant: boolean): Promise<Votes> {
    return this.#changes.commit(async (tx, changes) => {
      const memory = await findMemory(tx, address);
      const { id, scope, collection_id } = memory;
      const vote = { relevant: Number(isRelevant), not_relevant: Number(!isRelevant) };
      const [votes] = await tx
        .insert(memoryFeedback)
        .values({ memory_id: id, query: digestOf(query), scope, collection_id, ...vote })
        .onConflictDoUpdate({
          target: [memory_id, memoryFeedback.query],
          set: {
            relevant: sql`${relevant} + ${vote.relevant}`,
            not_relevant: sql`${not_relevant} + ${vote.not_relevant}`,
          },
        })
        .returning({ memory_id, relevant, not_relevant });
      changes.push({ type: "feedback", scope: scopeOf(memory) });
      return votes as Votes;
    }, address.tenant);
  }

  /** On current memories only. */
  async on(memoryScope: MemoryScope, key: string, query: string): Promise<Votes[]> {
    if (!memoryScope.all && !this.#presence.mayHold(key)) return [];
    return this.#db
      .select({ memory_id, relevant, not_relevant })
      .from(memoryFeedback)
      .innerJoin(memories, and(eq(memories.id, memory_id), isNull(memories.retired_at)))
      .where(and(within(memoryFeedback, memoryScope), eq(memoryFeedback.query, digestOf(query))))
      .orderBy(memory_id)
      .limit(MAX_MEMORIES);
  }
}
