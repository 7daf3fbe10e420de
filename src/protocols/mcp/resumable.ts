// Lets a client whose reply broke off fetch the rest with `Last-Event-ID`, so that it need not make its call again.

import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { CountersignError } from "../../base/errors.ts";
import { InFlight } from "../../base/in-flight.ts";
import { sseEvent } from "../../base/sse.ts";
import { type RequestId, type RpcMessage, writeMessage } from "./messages.ts";
import { rpcErrorOf } from "./protocol.ts";

/** Clients of earlier revisions fail on the empty event that gives a stream its first id. */
export const FIRST_RESUMABLE_REVISION = "2025-11-25";
/** The id of every answer. Nothing follows it. */
export const LAST_EVENT = "end";

const RETRY_MS = 1000;
const KEPT = { ms: 60_000, replies: 10_000 };
/** The request's id is in each event's, so that a replica which lacks the reply can still answer the request. */
const EVENT_ID = /^([\da-f-]{36})\.(\d{1,9})\.([ns])([\w-]*)$/;
const MAX_REQUEST_ID = 200;
const LOST =
  "The reply broke off, and this replica does not have the rest. A call may have run; check before repeating it.";

/** Where a reply's events go. */
export interface Reader {
  write(event: string): void;
  /** Without an event, the answer is lost. */
  end(event?: string): void;
}

const withId = (id: string, message: RpcMessage): string => `id: ${id}\n${sseEvent(writeMessage(message))}`;

/** A server's questions and the answer are kept for a client that comes back. Progress and log messages are not. */
export class ResumableReply {
  readonly #idAt: (place: number) => string;
  readonly #ended: (size: number | undefined) => void;
  readonly #questions: string[] = [];
  #answer: string | undefined;
  #reader: Reader | undefined;

  constructor(idAt: (place: number) => string, ended: (size: number | undefined) => void) {
    this.#idAt = idAt;
    this.#ended = ended;
  }

  get firstEvent(): string {
    return `id: ${this.#idAt(0)}\nretry: ${RETRY_MS}\ndata: \n\n`;
  }

  /** Gives the event for the first stream. A client that has come back is sent it here. */
  add(message: RpcMessage): string {
    const isQuestion = "id" in message;
    const event = isQuestion
      ? withId(this.#idAt(this.#questions.length + 1), message)
      : sseEvent(writeMessage(message));
    if (isQuestion) this.#questions.push(event);
    this.#reader?.write(event);
    return event;
  }

  /** As `add`, for the answer. */
  finish(answer: RpcMessage): string {
    this.#answer = withId(LAST_EVENT, answer);
    this.#reader?.end(this.#answer);
    this.#reader = undefined;
    this.#ended(this.#questions.reduce((size, { length }) => size + length, this.#answer.length));
    return this.#answer;
  }

  /** The request has failed with no answer. */
  abandon(): void {
    this.#reader?.end();
    this.#ended(undefined);
  }

  /** `reader` takes the place of any earlier one. */
  resume(place: number, reader: Reader): void {
    this.#reader?.end();
    if (this.#answer !== undefined) {
      reader.end(this.#answer);
      return;
    }
    this.#reader = reader;
    for (const event of this.#questions.slice(place)) reader.write(event);
  }
}

export class ResumableReplies {
  readonly #running = new InFlight<string, ResumableReply>();
  readonly #finished: LRUCache<string, ResumableReply>;

  /** `mostKept` bounds the characters of all finished replies. */
  constructor(mostKept: number) {
    this.#finished = new LRUCache({ max: KEPT.replies, maxSize: mostKept, ttl: KEPT.ms, ttlAutopurge: true });
  }

  /** Undefined if the request's id is too long for a header. */
  begin(sessionId: string, id: RequestId): ResumableReply | undefined {
    if (String(id).length > MAX_REQUEST_ID) return undefined;
    const token = randomUUID();
    const key = `${token}${sessionId}`;
    const request = `${typeof id === "number" ? "n" : "s"}${Buffer.from(String(id)).toString("base64url")}`;
    const reply: ResumableReply = new ResumableReply(
      (place) => `${token}.${place}.${request}`,
      (size) => {
        this.#running.delete(key);
        if (size !== undefined) this.#finished.set(key, reply, { size });
      },
    );
    this.#running.set(key, reply);
    return reply;
  }

  /** Writes what follows that event, and resolves with the event that ends the reply. */
  resume(sessionId: string, lastEventId: string, httpRequestId: string, write: Reader["write"]): Promise<string> {
    const [, token, place, kind, encoded = ""] = EVENT_ID.exec(lastEventId) ?? [];
    if (!token) throw new CountersignError("bad_request", "Last-Event-ID is not the id of an event of this gateway.");
    const text = Buffer.from(encoded, "base64url").toString();
    const error = rpcErrorOf(new CountersignError("mcp_server_failed", LOST), httpRequestId);
    const lost = withId(LAST_EVENT, { id: kind === "n" ? Number(text) : text, error });
    const key = `${token}${sessionId}`;
    const reply = this.#running.get(key) ?? this.#finished.get(key);
    return new Promise((resolve) => {
      if (reply) reply.resume(Number(place), { write, end: (event = lost) => resolve(event) });
      else resolve(lost);
    });
  }
}
