// Pages of rows, in the order of their ids. The cursor is the last id.

import { type Static, type TArray, type TObject, type TSchema, type TUnsafe, Type } from "@sinclair/typebox";
import { Closed, Name, Nullable, OneOf } from "../base/json/shape.ts";
import type { Db } from "./database.ts";

export const PageQuery = Closed({
  limit: Type.Integer({ minimum: 1, maximum: 1000, default: 50 }),
  cursor: Type.Optional(Name({ description: "The `next_cursor` of the page before." })),
});
export type PageQuery = Static<typeof PageQuery>;

export const Order = OneOf(["newest", "oldest"], { description: "Which come first. Default: `newest`." });

export interface Page<T> {
  items: T[];
  next_cursor: string | null;
}

export function PageOf<T extends TSchema>(item: T): TObject<{ items: TArray<T>; next_cursor: TUnsafe<string | null> }> {
  return Closed({ items: Type.Array(item), next_cursor: Nullable(Type.String()) });
}

/** `rows` holds one more than `limit` when there is a next page. */
export function pageOf<R extends { id: string }, T>(rows: R[], limit: number, view: (row: R) => T): Page<T> {
  return { items: rows.slice(0, limit).map(view), next_cursor: (rows.length > limit && rows[limit - 1]?.id) || null };
}

const PAGE_BYTES = 8 * 1024 * 1024;
/** For what agents list, since a page holds up other requests while it is written. */
export const SHORT_PAGE_BYTES = 1024 * 1024;
/** Up to this, a read is too small to matter to the heap. */
export const SMALL_READ_BYTES = 128 * 1024;

/** As `pageOf`, for rows whose large columns are still to be read. The page ends early once those fill it. */
export function boundedPageOf<R extends { id: string; bytes: number }>(
  rows: R[],
  limit: number,
  fullAt = PAGE_BYTES,
): Page<R> & { bytes: number } {
  let [count, bytes] = [0, 0];
  for (; count < limit && bytes < fullAt; count++) bytes += rows[count]?.bytes ?? 0;
  return { ...pageOf(rows, count, (row) => row), bytes };
}

/** `work` reads about that many bytes, and uses them. Only a few large reads run at once, and they must not nest. */
export function readInTurn<T>({ $client }: Db, tenant: string, bytes: number, work: () => PromiseLike<T>): Promise<T> {
  const { largeReads, pacer } = $client;
  if (bytes <= SMALL_READ_BYTES || !largeReads) return Promise.resolve(work());
  return largeReads.run(tenant, async () => {
    const result = await work();
    // For the caller, which now writes it out.
    await pacer?.turn(tenant);
    return result;
  });
}
