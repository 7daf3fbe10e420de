// One connection to a server: matches answers to requests, and finds the stream for whatever else the server sends.
// Ids and progress tokens are the gateway's own, since the requests of several clients may share the connection.

import { randomBytes } from "node:crypto";
import { ProtocolErrorCode, SUBSCRIPTION_ID_META_KEY } from "@modelcontextprotocol/server";
import { InFlight } from "../../base/in-flight.ts";
import { type JsonDocument, readJson } from "../../base/json/read.ts";
import type { JsonObject } from "../../base/json/value.ts";
import type { Reserve } from "../../upstream/weight.ts";
import { standardHeaders } from "./headers.ts";
import { HttpTransport } from "./http.ts";
import {
  messageFrom,
  metaOf,
  type RequestId,
  type RpcAnswer,
  type RpcMessage,
  type RpcNotification,
  type RpcRequest,
  type RpcResponse,
  type SendToClient,
  withMeta,
} from "./messages.ts";
import { StdioTransport } from "./stdio.ts";
import { type Server, ServerFailure, type Transport, type TransportEvents } from "./transport.ts";

/** Output that answers nothing is bounded by `limits.body_bytes` in this time. Even an empty line costs something. */
const FLOOD = { windowMs: 60_000, leastBytes: 512 };
const MAX_QUESTIONS = 256;
const QUESTIONS = new Set(["sampling/createMessage", "elicitation/create", "roots/list"]);
/** These concern the whole session, and not the request that happens to be running. */
const ABOUT_SESSION = /^notifications\/(\w+\/list_changed|resources\/updated)$/;

export interface RpcOptions {
  /** The setting that bounds its time. Without one it lasts until it is cancelled. */
  limit?: "start_seconds" | "call_seconds" | undefined;
  signal?: AbortSignal | undefined;
  /** The stream of the client's own request. */
  relay?: SendToClient | undefined;
  /** By which a subscription's messages are known to the client. */
  clientId?: RequestId | undefined;
  headers?: Record<string, string> | undefined;
  /** Counts the answer against the heap. If it throws, the request fails with that. */
  reserve?: Reserve | undefined;
}

interface Pending extends Pick<RpcOptions, "relay" | "clientId" | "reserve"> {
  method: string;
  /** The client's. */
  progressToken: unknown;
  settle(outcome: RpcAnswer | Error): void;
}

export class Connection {
  readonly server: Server;
  readonly http: HttpTransport | undefined;
  readonly openedAt = performance.now();
  /** The client's stream for messages that belong to no request. */
  standalone: () => SendToClient | undefined = () => undefined;
  /** Counts the server's notices that its tools have changed. */
  toolChanges = 0;
  readonly #stateless: boolean;
  readonly #transport: Transport;
  readonly #prefix = randomBytes(6).toString("hex");
  readonly #pending = new InFlight<string, Pending>();
  /** The server's requests to the client: its own id for each, by the id that the client got. */
  readonly #questions = new Map<string, RequestId>();
  /** Questions that came while the client had no stream open. */
  readonly #unsent: RpcRequest[] = [];
  #lastId = 0;
  #heard = false;
  #flood = { since: 0, bytes: 0 };
  #failure: ServerFailure | undefined;
  #closed: Promise<void> | undefined;

  constructor(server: Server, stateless: boolean) {
    this.server = server;
    this.#stateless = stateless;
    const events: TransportEvents = {
      received: (text, replyTo) => this.#receive(text, replyTo),
      awaits: (id) => this.#pending.has(id),
      ended: (failure) => {
        if (!this.#closed) server.log.warn({ server: server.name, err: failure }, "lost an MCP server");
        void this.close(failure);
      },
    };
    this.http = server.url === undefined ? undefined : new HttpTransport(server, events);
    this.#transport = this.http ?? new StdioTransport(server, events);
  }

  get isOpen(): boolean {
    return this.#failure === undefined;
  }

  /** Whether the server owes an answer. A subscription never has one. */
  get isBusy(): boolean {
    return this.#running().length > 0;
  }

  /** Rejects with a `ServerFailure`, or with the signal's reason. */
  request(method: string, params: JsonObject | undefined, options: RpcOptions): Promise<RpcAnswer> {
    const { limit, signal, relay, clientId, reserve } = options;
    return new Promise((resolve, reject) => {
      signal?.throwIfAborted();
      if (this.#failure) throw new ServerFailure(this.server, "is not connected; try again", { refused: true });
      const id = this.#nextId();
      const { progressToken } = metaOf(params);
      const reading = this.http && new AbortController();
      const settle = (outcome: RpcAnswer | Error): void => {
        if (!this.#pending.delete(id)) return;
        clearTimeout(timer);
        signal?.removeEventListener("abort", onAbort);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
        // A stream that ends by itself leaves its socket to the next request.
        if (reading) timer = setTimeout(() => reading.abort(), outcome instanceof Error ? 0 : 1000).unref();
      };
      const abandon = (reason: Error): void => {
        settle(reason);
        if (method !== "initialize" && !(this.http && this.#stateless)) {
          this.tell({ method: "notifications/cancelled", params: { requestId: id } });
        }
      };
      const onAbort = (): void => abandon(signal?.reason);
      const seconds = limit ? this.server.limits[limit] : 0;
      const late = (): void => abandon(new ServerFailure(this.server, `took over ${seconds} seconds (mcp.${limit})`));
      let timer = limit && setTimeout(late, seconds * 1000);
      signal?.addEventListener("abort", onAbort);
      this.#pending.set(id, { method, relay, clientId, reserve, progressToken, settle });
      if (relay) this.flush(relay);

      const sent = progressToken === undefined ? params : withMeta(params, { progressToken: id });
      const headers = this.http && this.#stateless ? { ...standardHeaders(method, params), ...options.headers } : {};
      this.#transport.send({ id, method, params: sent }, { headers, signal: reading?.signal, reserve }).then(() => {
        if (!this.http) return;
        if (this.#pending.has(id)) settle(new ServerFailure(this.server, "ended its reply with no answer"));
        clearTimeout(timer);
      }, settle);
    });
  }

  /** Sends a message that has no answer. A server that misses one shows it at the next request. */
  async tell(message: RpcNotification | RpcResponse): Promise<void> {
    if (this.#failure) return;
    const signal = this.http && AbortSignal.timeout(this.server.limits.start_seconds * 1000);
    await this.#transport.send(message, { signal }).catch(() => {});
  }

  /** Passes on the client's answer. False if this connection did not ask. */
  answer(response: RpcResponse): boolean {
    const id = this.#questions.get(String(response.id));
    if (id === undefined) return false;
    this.#questions.delete(String(response.id));
    void this.tell({ ...response, id });
    return true;
  }

  /** Writes the questions that have waited for a stream. */
  flush(relay: SendToClient): void {
    for (const question of this.#unsent.splice(0)) relay(question);
  }

  /** Resolves when a server's process is gone. */
  close(failure: ServerFailure = new ServerFailure(this.server, "was disconnected")): Promise<void> {
    this.#failure ??= failure;
    for (const { settle } of this.#pending.values()) settle(failure);
    this.#closed ??= this.#transport.close();
    return this.#closed;
  }

  #running(): Pending[] {
    return this.#pending.values().filter(({ method }) => method !== "subscriptions/listen");
  }

  #nextId(): string {
    return `${this.#prefix}-${++this.#lastId}`;
  }

  #receive(text: string, replyTo: string | undefined): void {
    const { message, values = 0 } = this.#parse(text) ?? {};
    if (message && !("method" in message)) {
      const pending = this.#pending.get(replyTo ?? String(message.id));
      if (pending && (replyTo === undefined || (message.id ?? replyTo) === replyTo)) {
        this.#flood.bytes = 0;
        try {
          // The text of an HTTP reply was counted as it arrived.
          pending.reserve?.(this.http ? 0 : text.length, values / 2);
        } catch (refused) {
          pending.settle(refused as Error);
          return;
        }
        pending.settle("error" in message ? { error: message.error } : { result: forClient(message.result, pending) });
        return;
      }
    }
    const now = performance.now();
    if (now - this.#flood.since > FLOOD.windowMs) this.#flood = { since: now, bytes: 0 };
    this.#flood.bytes += Math.max(text.length, FLOOD.leastBytes);
    if (this.#flood.bytes > this.server.limits.body_bytes) {
      throw new ServerFailure(this.server, "sent endless output that answers nothing (limits.body_bytes)");
    }
    if (!message || !("method" in message)) return;
    if ("id" in message) this.#ask(message, replyTo);
    else this.#notify(message, replyTo);
  }

  #parse(text: string): { message: RpcMessage; values: number } | undefined {
    // Many programs print a banner before they begin.
    if (!/\S/.test(text) || (!this.http && !this.#heard && !text.startsWith("{"))) return undefined;
    let document: JsonDocument;
    try {
      document = readJson(text, this.server.limits.json_depth, this.server.limits.json_values);
    } catch (error) {
      const past = error instanceof RangeError;
      throw new ServerFailure(this.server, past ? `sent too much: ${error.message}` : "sent text that is not JSON");
    }
    const message = messageFrom(document.value);
    if (!message) throw new ServerFailure(this.server, "sent JSON that is no JSON-RPC message");
    this.#heard = true;
    return { message, values: document.values };
  }

  #ask({ id, method, params }: RpcRequest, replyTo: string | undefined): void {
    if (method === "ping") return void this.tell({ id, result: {} });
    const relayed = QUESTIONS.has(method) && !this.#stateless && (method !== "roots/list" || this.server.roots);
    if (!relayed || this.#questions.size >= MAX_QUESTIONS) {
      const message = relayed ? "Too many requests are unanswered." : "The gateway does not relay this request.";
      return void this.tell({ id, error: { code: ProtocolErrorCode.MethodNotFound, message } });
    }
    const question = { id: this.#nextId(), method, params };
    this.#questions.set(question.id, id);
    const relay = this.#relayFor(replyTo);
    if (relay) relay(question);
    else this.#unsent.push(question);
  }

  #notify({ method, params }: RpcNotification, replyTo: string | undefined): void {
    if (method === "notifications/tools/list_changed") this.toolChanges++;
    const subscription = metaOf(params)[SUBSCRIPTION_ID_META_KEY];
    if (subscription !== undefined) {
      const pending = this.#pending.get(String(subscription));
      pending?.relay?.({ method, params: params && forClient(params, pending) });
    } else if (method === "notifications/progress") {
      const { relay, progressToken } = this.#pending.get(String(params?.progressToken)) ?? {};
      if (progressToken !== undefined) relay?.({ method, params: { ...params, progressToken } });
    } else if (method === "notifications/cancelled") {
      const [requestId] = [...this.#questions].find(([, id]) => id === params?.requestId) ?? [];
      if (requestId === undefined) return;
      this.#questions.delete(requestId);
      const unsent = this.#unsent.findIndex(({ id }) => id === requestId);
      if (unsent !== -1) this.#unsent.splice(unsent, 1);
      else this.#relayFor(replyTo)?.({ method, params: { ...params, requestId } });
    } else {
      const standalone = ABOUT_SESSION.test(method) ? this.standalone() : undefined;
      (standalone ?? this.#relayFor(replyTo))?.({ method, params });
    }
  }

  /** A process does not say which request a message belongs to. */
  #relayFor(replyTo: string | undefined): SendToClient | undefined {
    if (this.http) return (replyTo === undefined ? undefined : this.#pending.get(replyTo)?.relay) ?? this.standalone();
    const running = this.#running();
    // With no session, two requests may be two clients'.
    if (this.#stateless) return running.length === 1 ? running[0]?.relay : undefined;
    return running.findLast(({ relay }) => relay)?.relay ?? this.standalone();
  }
}

function forClient(holder: JsonObject, { clientId }: Pending): JsonObject {
  if (metaOf(holder)[SUBSCRIPTION_ID_META_KEY] === undefined) return holder;
  return withMeta(holder, { [SUBSCRIPTION_ID_META_KEY]: clientId });
}
