// The turns of chat sessions. They are kept for the caller to read, and never enter a prompt.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, gt, lt, type SQL, sql } from "drizzle-orm";
import { notFound } from "../base/errors.ts";
import { firstIdAt, newId } from "../base/ids.ts";
import { AnyObject, Closed, Nullable } from "../base/json/shape.ts";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { boundedPageOf, type PageQuery, readInTurn, SHORT_PAGE_BYTES } from "../store/page.ts";
import { chatTurns } from "../store/schema/memory.ts";
import { anyOf } from "../store/sql.ts";
import type { ExactScope, Owner } from "./memory.ts";
import { deleteSome, ownedBy, STEP, scopeColumns, within } from "./state/rows.ts";

export const ChatSession = Closed({
  session_id: Type.String(),
  messages: Type.Array(AnyObject(), { description: "Oldest first, each with the `created_at` of its turn." }),
  next_cursor: Nullable(Type.String()),
});
export type ChatSession = Static<typeof ChatSession>;

/** `messages` end with the model's. `quoted` are the memories in its prompt that may be other end users'. */
export function turnRow(scope: ExactScope, session_id: string, messages: JsonObject[], quoted: string[] = []): Row {
  const turn = { session_id, messages, memory_ids: quoted.length > 0 ? quoted : null, created_at: new Date() };
  return row(chatTurns, { id: newId("turn"), ...scopeColumns(scope), ...turn });
}

const turnBytes = sql<number>`octet_length(${chatTurns.messages})`;

async function readTurns(db: Db, turns: { id: string }[]): Promise<(typeof chatTurns.$inferSelect)[]> {
  const ids = turns.map(({ id }) => id);
  return db.select().from(chatTurns).where(anyOf(chatTurns.id, ids)).orderBy(chatTurns.id);
}

/** Erases the model's words in turns that quoted these memories, and in the rest of their sessions, which may repeat them. */
export async function blankTurnsQuoting(db: Db, ids: string[]): Promise<void> {
  const affected = sql`exists (select from chat_turns as quoting
    where quoting.memory_ids && ${sql.param(ids)}::text[]
      and (quoting.scope, quoting.session_id) = (chat_turns.scope, chat_turns.session_id) and quoting.id <= chat_turns.id)`;
  for (let after = "", more = ids.length > 0; more; ) {
    const found = await db
      .select({ id: chatTurns.id, bytes: turnBytes })
      .from(chatTurns)
      .where(and(affected, gt(chatTurns.id, after)))
      .orderBy(chatTurns.id)
      .limit(STEP + 1);
    if (found.length === 0) return;
    const { items, next_cursor } = boundedPageOf(found, STEP);
    const turns = await readTurns(db, items);
    const turnIds = turns.map(({ id }) => id);
    const texts = turns.map(({ messages }) => writeJson(messages.with(-1, { role: "assistant", content: null })));
    await db.execute(sql`update chat_turns set messages = given.messages
      from unnest(${sql.param(turnIds)}::text[], ${sql.param(texts)}::text[]) as given (id, messages)
      where chat_turns.id = given.id`);
    after = next_cursor ?? after;
    more = next_cursor !== null;
  }
}

export class ChatHistory {
  readonly #db: Db;
  readonly #days: number;

  constructor(db: Db, days: number) {
    this.#db = db;
    this.#days = days;
  }

  /** `limit` counts turns. */
  async read(scope: ExactScope, session_id: string, { limit, cursor }: PageQuery): Promise<ChatSession> {
    const db = this.#db;
    const found = await db
      .select({ id: chatTurns.id, bytes: turnBytes })
      .from(chatTurns)
      .where(and(this.#of(scope, session_id), gt(chatTurns.id, this.#oldest()), gt(chatTurns.id, cursor ?? "")))
      .orderBy(chatTurns.id)
      .limit(limit + 1);
    if (found.length === 0 && cursor === undefined) throw notFound("session in this scope is named", session_id);
    const { items, next_cursor, bytes } = boundedPageOf(found, limit, SHORT_PAGE_BYTES);
    const turns = await readInTurn(db, scope.tenant, bytes, () => readTurns(db, items));
    const messages = turns.flatMap((turn) =>
      turn.messages.map((message) => ({ ...message, created_at: turn.created_at.toISOString() })),
    );
    return { session_id, messages, next_cursor };
  }

  async remove(scope: ExactScope, session_id: string): Promise<void> {
    const { rowCount } = await this.#db.delete(chatTurns).where(this.#of(scope, session_id));
    if (!rowCount) throw notFound("session in this scope is named", session_id);
  }

  async erase(owner: Owner): Promise<void> {
    while (await deleteSome(this.#db, chatTurns, ownedBy(chatTurns, owner)));
  }

  sweep(): Promise<boolean> {
    return deleteSome(this.#db, chatTurns, lt(chatTurns.id, this.#oldest()));
  }

  #oldest(): string {
    return firstIdAt("turn", new Date(Date.now() - this.#days * 86_400_000));
  }

  #of(scope: ExactScope, session_id: string): SQL | undefined {
    return and(within(chatTurns, scope), eq(chatTurns.session_id, session_id));
  }
}
