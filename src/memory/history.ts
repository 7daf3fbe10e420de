// The turns of chat sessions. They are kept for the caller to read, and never enter a prompt.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, gt, lt, type SQL } from "drizzle-orm";
import { notFound } from "../errors.ts";
import { firstIdAt, newId } from "../ids.ts";
import { AnyObject, Closed, Nullable } from "../json/shape.ts";
import type { JsonObject } from "../json/value.ts";
import type { Db } from "../store/database.ts";
import { type Row, row } from "../store/insert.ts";
import { type PageQuery, pageOf } from "../store/page.ts";
import { chatTurns } from "../store/schema/memory.ts";
import type { Owner, Scope } from "./memory.ts";
import { deleteSome, ownedBy, scopeColumns, within } from "./state/rows.ts";

export const ChatSession = Closed({
  session_id: Type.String(),
  messages: Type.Array(AnyObject(), { description: "Oldest first, each with the `created_at` of its turn." }),
  next_cursor: Nullable(Type.String()),
});
export type ChatSession = Static<typeof ChatSession>;

/** A request repeats the conversation so far, so only what follows the model's last message is new. */
export function turnRow(scope: Scope, session_id: string, sent: JsonObject[], reply: JsonObject): Row {
  const messages = sent
    .slice(sent.findLastIndex(({ role }) => role === "assistant") + 1)
    .filter(({ role }) => role !== "system" && role !== "developer");
  messages.push(reply);
  return row(chatTurns, { id: newId("turn"), ...scopeColumns(scope), session_id, messages, created_at: new Date() });
}

export class History {
  readonly #db: Db;
  readonly #days: number;

  constructor(db: Db, days: number) {
    this.#db = db;
    this.#days = days;
  }

  /** `limit` counts turns. */
  async read(scope: Scope, session_id: string, { limit, cursor }: PageQuery): Promise<ChatSession> {
    const turns = await this.#db
      .select()
      .from(chatTurns)
      .where(and(this.#of(scope, session_id), gt(chatTurns.id, this.#oldest()), gt(chatTurns.id, cursor ?? "")))
      .orderBy(chatTurns.id)
      .limit(limit + 1);
    if (turns.length === 0 && cursor === undefined) throw notFound("session in this scope is named", session_id);
    const { items, next_cursor } = pageOf(turns, limit, ({ messages, created_at }) =>
      messages.map((message) => ({ ...message, created_at: created_at.toISOString() })),
    );
    return { session_id, messages: items.flat(), next_cursor };
  }

  async remove(scope: Scope, session_id: string): Promise<void> {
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

  #of(scope: Scope, session_id: string): SQL | undefined {
    return and(within(chatTurns, scope), eq(chatTurns.session_id, session_id));
  }
}
