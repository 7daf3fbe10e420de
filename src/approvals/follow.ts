// Follows the event log. Readers share their queries, so an idle one costs the database nothing.

import { sql } from "drizzle-orm";
import { CountersignError } from "../base/errors.ts";
import type { Authenticator } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import { batched } from "../store/batch.ts";
import type { Db } from "../store/database.ts";
import { type ApprovalEvent, eventOf, eventRange, eventsAfter, type StoredEvent } from "./events.ts";
import type { HoldNotifier } from "./notifier.ts";
import { readsAllHolds } from "./search.ts";

const PAGE = 500;

interface Position {
  tenant: string;
  cursor: number;
}

export class EventLog {
  readonly range: (asked: undefined) => ReturnType<typeof eventRange>;
  readonly #newest: (tenant: string) => Promise<number>;
  /** A page from at or before the position. */
  readonly #page: (position: Position) => Promise<StoredEvent[]>;

  constructor(db: Db) {
    this.range = batched(async (asked) => Array(asked.length).fill(await eventRange(db)));
    this.#newest = batched(async (tenants: string[]) => {
      const { rows } = await db.execute<{ tenant: string; id: string | null }>(sql`
        select tenant, (select max(id) from events where events.tenant = asked.tenant) as id
        from unnest(${sql.param([...new Set(tenants)])}::text[]) as asked (tenant)`);
      const newest = new Map(rows.map(({ tenant, id }) => [tenant, Number(id)]));
      return tenants.map((tenant) => newest.get(tenant) ?? 0);
    });
    this.#page = batched(async (positions: Position[]) => {
      const pages = new Map<string, StoredEvent[]>();
      const answers = new Map<Position, StoredEvent[]>();
      for (const position of positions.toSorted((a, b) => a.cursor - b.cursor)) {
        const { tenant, cursor } = position;
        let page = pages.get(tenant);
        if (!page || (page.length === PAGE && cursor >= (page.at(-1) as StoredEvent).id))
          page = await eventsAfter(db, tenant, cursor, PAGE);
        pages.set(tenant, page);
        answers.set(position, page);
      }
      return positions.map((position) => answers.get(position) as StoredEvent[]);
    });
  }

  /** Oldest first. `more` says that others may follow at once. */
  async after(position: Position): Promise<{ events: StoredEvent[]; more: boolean }> {
    const page = (await this.#newest(position.tenant)) > position.cursor ? await this.#page(position) : [];
    return { events: page.filter(({ id }) => id > position.cursor), more: page.length === PAGE };
  }
}

interface Deps {
  eventLog: EventLog;
  notifier: HoldNotifier;
  authenticator: Authenticator;
  publicUrl(): string;
}

/** Starts after the event `after`, or now. The first item has only the id from which it starts. */
export async function* follow(
  { eventLog, notifier, authenticator, publicUrl }: Deps,
  reader: Caller,
  after: number | undefined,
  signal: AbortSignal,
): AsyncGenerator<{ id: number; event?: ApprovalEvent }> {
  const { oldest, newest } = await eventLog.range(undefined);
  if (after !== undefined && after > 0 && (after < oldest - 1 || after > newest)) {
    const message = "The events after this Last-Event-ID are not kept. List the holds, and connect without it.";
    throw new CountersignError("invalid_state", message);
  }
  let cursor = after ?? newest;
  const watch = notifier.watch(reader.tenant);
  signal.addEventListener("abort", watch.wake);
  try {
    yield { id: cursor };
    while (!signal.aborted && !notifier.draining) {
      await authenticator.confirm(reader);
      const { events, more } = await eventLog.after({ tenant: reader.tenant, cursor });
      for (const stored of events) {
        cursor = stored.id;
        if (readsAllHolds(reader) || stored.principal === reader.principal) {
          yield { id: cursor, event: eventOf(stored, publicUrl()) };
        }
      }
      if (!more) await watch.next();
    }
  } finally {
    signal.removeEventListener("abort", watch.wake);
    watch.close();
  }
}
