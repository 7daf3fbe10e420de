// Database failures, stripped of the values that drivers and servers quote in them.

import { CountersignError, messageOf } from "../base/errors.ts";

/** Ends the name of each foreign key that ties a row to its collection. */
export const IN_COLLECTION = "_in_collection";

/** Has no `cause`, so that a log of the root cause stops here. */
export class StoreFailure extends Error {
  override readonly name = "StoreFailure";
  readonly sqlState: string | undefined;

  constructor(reason: string, sqlState?: string) {
    // The server's messages about bad data quote it.
    super(sqlState?.startsWith("22") ? `the database refused a value (SQLSTATE ${sqlState})` : reason);
    this.sqlState = sqlState;
  }
}

/** For whatever the driver threw. */
export function storeFailure(thrown: unknown): StoreFailure {
  // A name with several addresses fails with one error for each, and no message of its own.
  const error: unknown = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
  const fromServer = error instanceof Error && "severity" in error && "code" in error;
  return new StoreFailure(messageOf(error), fromServer ? String(error.code) : undefined);
}

function failureIn(thrown: unknown): StoreFailure | undefined {
  if (thrown instanceof StoreFailure) return thrown;
  return thrown instanceof Error ? failureIn(thrown.cause) : undefined;
}

/** The server's five-character code, such as `23505` for a repeated key. */
export function sqlState(thrown: unknown): string | undefined {
  return failureIn(thrown)?.sqlState;
}

/** A row was refused because its collection is gone. The server names the key, in whatever language. */
export const isCollectionGone = (thrown: unknown): boolean =>
  sqlState(thrown) === "23503" && failureIn(thrown)?.message.includes(IN_COLLECTION) === true;

/** Undefined for anything that is not a failure of the database. */
export function asStoreError(thrown: unknown): CountersignError | undefined {
  if (thrown instanceof CountersignError) return thrown.code === "store_unavailable" ? thrown : undefined;
  const cause = failureIn(thrown);
  if (isCollectionGone(cause)) return new CountersignError("not_found", "The collection has been deleted.", { cause });
  return cause && new CountersignError("store_unavailable", "The database did not answer or commit.", { cause });
}

/** The database refused a row, so the others may still be fine. */
export const isRefusal = (error: unknown): boolean => /^(22|23|54)/.test(sqlState(error) ?? "");

/** A unique index has the row's key already. */
export const isRepeatedKey = (error: unknown): boolean => sqlState(error) === "23505";
