// A server that speaks Streamable HTTP. It gets the operator's headers and none of the caller's, and cannot redirect.

import { setTimeout as delay } from "node:timers/promises";
import { createParser } from "eventsource-parser";
import type { Dispatcher } from "undici";
import { CountersignError } from "../../base/errors.ts";
import { decoded } from "../../base/http/decode.ts";
import { outboundPool } from "../../base/http/dispatcher.ts";
import { isObject } from "../../base/json/value.ts";
import type { Reserve } from "../../upstream/weight.ts";
import { type RpcMessage, writeMessage } from "./messages.ts";
import {
  type Server,
  ServerFailure,
  type Transport,
  type TransportEvents,
  type TransportOptions,
  tooLarge,
} from "./transport.ts";

const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT/;
const SESSION_ID = /^[!-~]{1,4096}$/;
const RESUME_MS = { usual: 1000, least: 100 };

type Reply = Dispatcher.ResponseData;

/** How far a stream has been read. */
interface Cursor {
  lastEventId?: string;
  retryMs: number;
}

const isType = ({ headers }: Reply, type: string): boolean =>
  String(headers["content-type"]).trim().toLowerCase().startsWith(type);

const discard = ({ body }: Reply): void => void body.dump().catch(() => {});

/** Measures each message of a reply as it arrives. Only one is held at a time, so only the longest is reserved. */
class MessageSize {
  readonly #server: Server;
  readonly #reserve: Reserve | undefined;
  #bytes = 0;
  #reserved = 0;

  constructor(server: Server, reserve: Reserve | undefined) {
    this.#server = server;
    this.#reserve = reserve;
  }

  add(bytes: number): void {
    this.#bytes += bytes;
    if (this.#bytes > this.#server.limits.body_bytes) throw tooLarge(this.#server);
    if (this.#bytes <= this.#reserved) return;
    this.#reserve?.(this.#bytes - this.#reserved, 0);
    this.#reserved = this.#bytes;
  }

  reset(): void {
    this.#bytes = 0;
  }
}

async function textOf(reply: Reply, size: MessageSize): Promise<string> {
  const chunks: Buffer[] = [];
  for await (const chunk of decoded(reply).body as AsyncIterable<Buffer>) {
    size.add(chunk.length);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

function answersRequest(text: string, id: string | undefined): boolean {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) && id !== undefined && value.id === id;
  } catch {
    return false;
  }
}

export class HttpTransport implements Transport {
  /** What the handshake settled. They go with every later request. */
  revision: string | undefined;
  sessionId: string | undefined;
  readonly #server: Server;
  readonly #events: TransportEvents;
  readonly #pool: Dispatcher;
  readonly #origin: string;
  readonly #path: string;
  readonly #headers: Record<string, string>;

  constructor(server: Server, events: TransportEvents) {
    const address = new URL(server.url as string);
    this.#server = server;
    this.#events = events;
    this.#origin = address.origin;
    this.#pool = outboundPool(address.origin, { headersTimeout: 0, bodyTimeout: 0 });
    this.#path = address.pathname + address.search;
    this.#headers = {
      accept: "application/json, text/event-stream",
      "accept-encoding": "identity",
      "user-agent": "countersign",
      ...Object.fromEntries(Object.entries(server.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value])),
    };
  }

  /** Resolves when the reply has ended. */
  async send(message: RpcMessage, { headers, signal, reserve }: TransportOptions): Promise<void> {
    const id = "method" in message && "id" in message ? String(message.id) : undefined;
    const typed = { ...headers, "content-type": "application/json" };
    const size = new MessageSize(this.#server, reserve);
    try {
      const reply = await this.#request("POST", typed, signal, writeMessage(message));
      if (reply.statusCode >= 300) return this.#refused(reply.statusCode, await textOf(reply, size), id);
      if (id === undefined) return discard(reply);
      if ("method" in message && message.method === "initialize") this.#keepSession(reply);
      if (isType(reply, "application/json")) return this.#events.received(await textOf(reply, size), id);
      await this.#follow(reply, id, size, signal);
    } catch (error) {
      throw this.#failureOf(error);
    }
  }

  /** Reads the messages that belong to no request, until their stream ends. False if the server offers none. */
  async listen(signal: AbortSignal, reserve: Reserve): Promise<boolean> {
    try {
      const reply = await this.#request("GET", {}, signal);
      const offered = reply.statusCode === 200 && isType(reply, "text/event-stream");
      if (offered) await this.#readEvents(reply, undefined, { retryMs: 0 }, new MessageSize(this.#server, reserve));
      else discard(reply);
      return offered;
    } catch (error) {
      throw this.#failureOf(error);
    }
  }

  /** Tells the server that its session is over. If that fails, the session lapses there in time. */
  async endSession(): Promise<void> {
    if (this.sessionId === undefined) return;
    await this.#request("DELETE", {}, AbortSignal.timeout(2000)).then(discard, () => {});
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #request(method: string, own: Record<string, string>, signal?: AbortSignal, body?: string): Promise<Reply> {
    const headers = { ...this.#headers, ...own };
    if (this.revision) headers["mcp-protocol-version"] = this.revision;
    if (this.sessionId) headers["mcp-session-id"] = this.sessionId;
    return this.#pool.request({
      origin: this.#origin,
      method,
      path: this.#path,
      headers,
      body,
      signal,
      idempotent: false,
    });
  }

  #keepSession({ headers }: Reply): void {
    const id = headers["mcp-session-id"];
    if (typeof id === "string" && SESSION_ID.test(id)) this.sessionId = id;
  }

  /** Only an answer to the request is relayed. Any other body may quote the gateway's credential. */
  #refused(status: number, text: string, id: string | undefined): void {
    if (status === 401 || status === 403) {
      throw new ServerFailure(this.#server, `refused the gateway's credential (HTTP ${status})`, { refused: true });
    }
    const answered = answersRequest(text, id);
    // The specification says 404, and many servers say 400.
    if (this.sessionId !== undefined && (status === 404 || (status === 400 && !answered))) {
      const failure = new ServerFailure(this.#server, "has ended its session; try again", { refused: true });
      // Later, since only this request is known not to have run.
      setImmediate(() => this.#events.ended(new ServerFailure(this.#server, "has ended its session")));
      throw failure;
    }
    if (!answered) throw new HttpRefusal(this.#server, status);
    this.#events.received(text, id);
  }

  /** A server of a revision with sessions may close a stream early, and give the rest to a GET. */
  async #follow(first: Reply, id: string, size: MessageSize, signal: AbortSignal | undefined): Promise<void> {
    const cursor: Cursor = { retryMs: RESUME_MS.usual };
    for (let reply = first; ; ) {
      if (reply.statusCode !== 200 || !isType(reply, "text/event-stream")) {
        discard(reply);
        throw new ServerFailure(this.#server, `answered HTTP ${reply.statusCode} with neither JSON nor events`);
      }
      await this.#readEvents(reply, id, cursor, size);
      if (this.sessionId === undefined || cursor.lastEventId === undefined || !this.#events.awaits(id)) return;
      await delay(Math.max(cursor.retryMs, RESUME_MS.least), undefined, { signal });
      reply = await this.#request("GET", { "last-event-id": cursor.lastEventId }, signal).catch((error) => {
        // The server has taken the request, even if it cannot be reached now.
        throw this.#failureOf(error, { taken: true });
      });
    }
  }

  async #readEvents(reply: Reply, id: string | undefined, cursor: Cursor, size: MessageSize): Promise<void> {
    const decoder = new TextDecoder();
    const parser = createParser({
      onRetry: (ms) => {
        cursor.retryMs = Math.min(ms, this.#server.limits.call_seconds * 1000);
      },
      onEvent: (event) => {
        size.reset();
        if (event.id) cursor.lastEventId = event.id;
        this.#events.received((event.event ?? "message") === "message" ? event.data : "", id);
      },
    });
    for await (const chunk of decoded(reply).body as AsyncIterable<Buffer>) {
      size.add(chunk.length);
      parser.feed(decoder.decode(chunk, { stream: true }));
    }
  }

  /** Names the code alone, since the message has the server's address. */
  #failureOf(error: unknown, { taken = false } = {}): CountersignError {
    if (error instanceof CountersignError) return error;
    const code = String((error as NodeJS.ErrnoException).code ?? (error as Error).name);
    const refused = !taken && NEVER_CONNECTED.test(code);
    return new ServerFailure(this.#server, `${refused ? "could not be reached" : "broke off"} (${code})`, { refused });
  }
}

/** An HTTP status in the place of an answer. */
export class HttpRefusal extends ServerFailure {
  constructor(server: Server, status: number) {
    const hint = status < 400 ? ", a redirect; set its url to the final address" : "";
    super(server, `answered HTTP ${status}${hint}`, { refused: status < 500 });
  }
}
