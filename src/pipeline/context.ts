// What a door hands to the pipeline, and what it gets back.

import type { Member } from "../base/json/scan.ts";
import type { Caller } from "../identity/caller.ts";
import type { Cancellation } from "../upstream/cancellation.ts";

/** A body as it was received, so that its parts need not be printed again. */
export interface Source {
  text: string;
  members: Member[];
  /** Of the tools' parameters, by the tool's position. */
  schemas: string[];
}

export interface RequestContext {
  caller: Caller;
  path: string;
  body: unknown;
  source: Source;
  requestId: string;
  /** By `performance.now()`. */
  receivedAt: number;
  traceparent: string | undefined;
  idempotencyKey: string | undefined;
  requireCollection: boolean;
  /** The door cancels it when the caller hangs up. */
  cancel: Cancellation;
  /** Counts text that the request keeps against the heap for requests in flight. Throws `overloaded`. */
  reserve(characters: number): void;
  /** Throws once the caller's key is revoked: at once on the replica that revoked it, elsewhere within a second. */
  confirmKey(): Promise<void>;
  events: {
    /** Sends the headers of an event stream, after which the status cannot change. */
    open(): void;
    /** Opens the stream if need be. Returns a promise when the reader is behind. */
    write(text: string): Promise<void> | undefined;
  };
}

export interface PipelineReply {
  /** JSON, or the events that end a stream. */
  text: string;
  replayed: boolean;
  streamed?: boolean;
}
