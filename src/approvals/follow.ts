// Follows the event log for one reader.

import { CountersignError } from "../base/errors.ts";
import type { Authenticator } from "../identity/authenticator.ts";
import type { Caller } from "../identity/caller.ts";
import type { Db } from "../store/database.ts";
import { type ApprovalEvent, eventOf, eventRange, eventsAfter } from "./events.ts";
import type { HoldNotifier } from "./notifier.ts";
import { readsAllHolds } from "./search.ts";

const PAGE = 500;

interface Deps {
  db: Db;
  notifier: HoldNotifier;
  authenticator: Authenticator;
  publicUrl(): string;
}

/** Starts after the event `after`, or now. The first item has only the id from which it starts. */
export async function* follow(
  { db, notifier, authenticator, publicUrl }: Deps,
  reader: Caller,
  after: number | undefined,
  signal: AbortSignal,
): AsyncGenerator<{ id: number; event?: ApprovalEvent }> {
  const { oldest, newest } = await eventRange(db);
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
      const page = await eventsAfter(db, reader.tenant, cursor, PAGE);
      for (const stored of page) {
        cursor = stored.id;
        if (readsAllHolds(reader) || stored.principal === reader.principal) {
          yield { id: cursor, event: eventOf(stored, publicUrl()) };
        }
      }
      if (page.length < PAGE) await watch.next();
    }
  } finally {
    signal.removeEventListener("abort", watch.wake);
    watch.close();
  }
}
