// What an HTTP handler hands to the pipeline, and what it gets back.

import { invalidRequest } from "../base/errors.ts";
import { collectionIssues } from "../base/options.ts";
import type { BodySource } from "../base/protocol.ts";
import type { Caller } from "../identity/caller.ts";
import type { Collections } from "../identity/collections.ts";
import type { Answer } from "../upstream/reply.ts";
import type { Judged } from "./judging.ts";

/** Gives the stages of a request their spans. */
export interface RequestTrace {
  generating<T extends { answer: Answer }>(protocol: string, model: unknown, work: () => Promise<T>): Promise<T>;
  /** Once the receipts are durable. `began` is by `performance.now()`. */
  judged(judged: Judged, began: number): void;
}

export interface RequestContext {
  caller: Caller;
  path: string;
  body: unknown;
  source: BodySource;
  requestId: string;
  /** By `performance.now()`. */
  receivedAt: number;
  traceparent: string | undefined;
  /** Set if traces are sent. */
  trace?: RequestTrace | undefined;
  /** Those of the caller's headers that its protocol sends upstream. */
  forwarded?: Record<string, string> | undefined;
  /** The header that names its session, unchecked. */
  sessionHeader?: { name: string; value: string } | undefined;
  idempotencyKey: string | undefined;
  requireCollection: boolean;
  /** Aborted when the caller hangs up, and by `abort`. */
  signal: AbortSignal;
  abort(reason: unknown): void;
  /** Counts text that the request keeps against the heap for requests in flight. Throws `overloaded`. */
  reserve(characters: number, values?: number): void;
  /** Await it before a costly step, so that other tenants get their time. */
  turn(): Promise<void>;
  /** Takes the request out of its key's share of that heap. False if too many requests wait already. */
  beginWaiting(): boolean;
  /** The bytes of heap that are counted for it. */
  weight(): number;
  /** Throws once the caller's key is revoked: at once on the replica that revoked it, elsewhere within a second. */
  confirmKey(): Promise<void>;
  /** Adds headers to the reply, unless it has begun. */
  setHeaders(headers: Record<string, string>): void;
  events: {
    /** Sends the headers of an event stream, after which the status cannot change. */
    open(): void;
    readonly isOpen: boolean;
    /** Opens the stream if need be. Returns a promise when the reader is behind. */
    write(text: string): Promise<void> | undefined;
  };
}

export interface PipelineReply {
  /** JSON, or the events that end a stream. */
  text: string;
  replayed: boolean;
  streamed?: boolean;
  /** Throws if it lets a call run that is now frozen. */
  confirmUnfrozen?(): Promise<void>;
}

export interface RequestScope {
  tenant: string;
  collection_id: string;
  user_id: string | null;
}

export async function scopeOf(
  collections: Collections,
  { caller: { tenant }, requireCollection }: Pick<RequestContext, "caller" | "requireCollection">,
  request: { collection_id?: string; user_id?: string },
): Promise<RequestScope> {
  const issues = collectionIssues(requireCollection, request);
  if (issues.length > 0) throw invalidRequest(issues);
  const { id } = await collections.get(tenant, request.collection_id);
  return { tenant, collection_id: id, user_id: request.user_id ?? null };
}
