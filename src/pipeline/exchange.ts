// What a door hands to the pipeline, and what it gets back.

import { collectionFaults } from "../contract/options.ts";
import { invalidRequest } from "../errors.ts";
import type { Caller } from "../identity/caller.ts";
import type { Collections } from "../identity/collections.ts";
import type { Member } from "../json/scan.ts";
import type { Cancellation } from "../upstream/cancellation.ts";

/** A body as it was received, so that its parts need not be printed again. */
export interface Source {
  text: string;
  members: Member[];
  /** Of the tools' parameters, by the tool's position. */
  schemas: string[];
}

export interface Exchange {
  caller: Caller;
  path: string;
  body: unknown;
  source: Source;
  requestId: string;
  traceparent: string | undefined;
  idempotencyKey: string | undefined;
  requireCollection: boolean;
  /** The door cancels it when the caller hangs up. */
  cancel: Cancellation;
  /** Counts text that the request keeps against the heap for requests in flight. Throws `overloaded`. */
  reserve(characters: number): void;
  events: {
    /** Sends the headers of an event stream, after which the status cannot change. */
    open(): void;
    /** Opens the stream if need be. Returns a promise when the reader is behind. */
    write(text: string): Promise<void> | undefined;
  };
}

export interface Reply {
  /** JSON, or the events that end a stream. */
  text: string;
  replayed: boolean;
  streamed?: boolean;
}

export interface Scope {
  tenant: string;
  collection_id: string;
  user_id: string | null;
}

export async function scopeOf(
  collections: Collections,
  { caller: { tenant }, requireCollection }: Pick<Exchange, "caller" | "requireCollection">,
  request: { collection_id?: string; user_id?: string },
): Promise<Scope> {
  const faults = collectionFaults(requireCollection, request);
  if (faults.length > 0) throw invalidRequest(faults);
  const { id } = await collections.get(tenant, request.collection_id);
  return { tenant, collection_id: id, user_id: request.user_id ?? null };
}
