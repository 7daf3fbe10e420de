// Carries a stdio client's messages to a server's endpoint on the gateway, and back. Their text is passed on as it is,
// since the SDK's transports would round long numbers and hide repeated keys from the judge.

import { setTimeout as delay } from "node:timers/promises";
import { PROTOCOL_VERSION_META_KEY, ProtocolErrorCode } from "@modelcontextprotocol/server";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { messageOf } from "../../base/errors.ts";
import { outboundFetch } from "../../base/http/proxy.ts";
import { readJson } from "../../base/json/read.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { OWN_PARAMS } from "./handshake.ts";
import { HEADER_MISMATCH, headersFor, repeatedArguments, repeatedOf } from "./headers.ts";
import {
  messageFrom,
  metaOf,
  type RequestId,
  type RpcError,
  type RpcMessage,
  type RpcRequest,
  type RpcResponse,
  writeMessage,
} from "./messages.ts";

export interface BridgeOptions {
  url: string;
  /** Sent with every request. */
  headers: Record<string, string>;
  /** Gives the client one message. */
  write(line: string): void;
  warn(message: string): void;
}

/** How a POST ended. `answer` is absent if the message needed none, or if the reply broke off. */
interface Posted {
  status: number;
  sessionId: string | null;
  answer?: { text: string; message: RpcResponse };
}

const RECONNECT_MS = 1000;
/** Short, so that a held call is not released to a client that has gone. */
const ENDING_MS = 2000;

function parse(text: string): RpcMessage | undefined {
  try {
    return messageFrom(readJson(text).value);
  } catch {
    return undefined;
  }
}

const isRequest = (message: RpcMessage | undefined): message is RpcRequest =>
  message !== undefined && "method" in message && "id" in message;

const errorIn = ({ answer }: Posted): RpcError | undefined =>
  answer && "error" in answer.message ? answer.message.error : undefined;

const resultIn = ({ answer }: Posted): JsonObject | undefined =>
  answer && "result" in answer.message ? answer.message.result : undefined;

async function* textsOf(reply: Response): AsyncGenerator<string> {
  if (!reply.body || !reply.headers.get("content-type")?.startsWith("text/event-stream")) return yield reply.text();
  const events = reply.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  for (let event = await events.read(); !event.done; event = await events.read()) yield event.value.data;
}

export class Bridge {
  readonly #options: BridgeOptions;
  readonly #closed = new AbortController();
  readonly #running = new Set<Promise<void>>();
  /** The stateless requests in flight. Hanging up is what cancels one. */
  readonly #hangUps = new Map<RequestId, AbortController>();
  /** All requests in flight. A client takes an answer to one that it has cancelled for a fault. */
  readonly #requests = new Map<RequestId, { cancelled: boolean }>();
  /** By tool. They say which arguments a stateless call repeats in its headers. */
  #schemas = new Map<unknown, unknown>();
  /** `handshake` is the client's `initialize`. */
  #session: { handshake: string; headers: Record<string, string>; ended: AbortController } | undefined;
  #opening: Promise<unknown> | undefined;

  constructor(options: BridgeOptions) {
    this.#options = options;
  }

  /** Takes one line from the client. A request always gets an answer, unless it is cancelled. */
  take(line: string): void {
    if (!/\S/.test(line)) return;
    const running = this.#carry(line, parse(line)).finally(() => this.#running.delete(running));
    this.#running.add(running);
  }

  /** Gives the requests in flight a moment to be answered. */
  async finish(): Promise<void> {
    await Promise.race([Promise.all(this.#running), delay(ENDING_MS, undefined, { ref: false })]);
  }

  /** Hangs up on every request, and ends the session. */
  async close(): Promise<void> {
    this.#closed.abort();
    await this.#endSession();
  }

  async #carry(text: string, message: RpcMessage | undefined): Promise<void> {
    if (message && "method" in message && message.method === "notifications/cancelled") {
      const requestId = message.params?.requestId as RequestId;
      const [request, hangUp] = [this.#requests.get(requestId), this.#hangUps.get(requestId)];
      if (request) request.cancelled = true;
      if (hangUp || !this.#session) return hangUp?.abort();
    }
    const id = isRequest(message) ? message.id : null;
    const request = { cancelled: false };
    if (id !== null) this.#requests.set(id, request);
    const fail = (error: RpcError): void => {
      if (id !== null || !message) this.#options.write(writeMessage({ id, error }));
      if (id === null || (isRequest(message) && message.method === "initialize")) this.#options.warn(error.message);
    };
    try {
      const posted = await this.#send(text, message);
      if (request.cancelled) return;
      const error = errorIn(posted);
      // A key is refused before the body is read, so that answer lacks the request's id.
      if (error) fail(error);
      else if (posted.answer) this.#write(posted.answer.text);
      else if (posted.status >= 300) throw new Error(`something else answered, with status ${posted.status}`);
      else if (id !== null) throw new Error("the reply ended early");
    } catch (error) {
      if (!request.cancelled && (error as Error).name !== "AbortError") fail(this.#failure(error as Error, message));
    } finally {
      if (id !== null && this.#requests.get(id) === request) this.#requests.delete(id);
    }
  }

  #failure(error: Error, message: RpcMessage | undefined): RpcError {
    const unsent = (error.cause as NodeJS.ErrnoException | undefined)?.code === "ECONNREFUSED";
    const mayHaveRun = !unsent && isRequest(message) && message.method === "tools/call";
    const why = `${this.#options.url} gave no answer: ${messageOf(error.cause ?? "") || error.message}.`;
    const ending = mayHaveRun ? " The call may have run; check before repeating it." : "";
    return { code: ProtocolErrorCode.InternalError, message: `The gateway at ${why}${ending}` };
  }

  /** A message is sent again only after a refusal that comes before any call is judged. */
  async #send(text: string, message: RpcMessage | undefined): Promise<Posted> {
    if (isRequest(message) && message.method === "initialize") return this.#open(text);
    if (isRequest(message) && PROTOCOL_VERSION_META_KEY in metaOf(message.params)) {
      return this.#sendStateless(text, message);
    }
    await this.#opening;
    const session = this.#session;
    const posted = await this.#post(text, session?.headers);
    if (!session || posted.status !== 404 || !isRequest(message)) return posted;
    // The session has lapsed, which a stdio client has no way to learn.
    await (this.#session === session && !this.#opening ? this.#open(session.handshake) : this.#opening);
    return this.#session === session ? posted : this.#post(text, this.#session?.headers);
  }

  async #sendStateless(text: string, request: RpcRequest): Promise<Posted> {
    const hangUp = new AbortController();
    const post = (body: string, { method, params }: RpcRequest): Promise<Posted> => {
      const schema = method === "tools/call" ? this.#schemas.get(params?.name) : undefined;
      const revision = { "mcp-protocol-version": metaOf(params)[PROTOCOL_VERSION_META_KEY] };
      const repeated = { ...revision, ...repeatedOf(method, params), ...repeatedArguments(schema, params?.arguments) };
      return this.#post(body, headersFor(repeated), hangUp.signal);
    };
    this.#hangUps.set(request.id, hangUp);
    try {
      const posted = await post(text, request);
      if (request.method !== "tools/call" || posted.status !== 400 || errorIn(posted)?.code !== HEADER_MISMATCH) {
        return posted;
      }
      const listing = {
        id: 0,
        method: "tools/list",
        params: { _meta: { ...metaOf(OWN_PARAMS), ...metaOf(request.params) } },
      };
      const tools = [resultIn(await post(writeMessage(listing), listing))?.tools].flat().filter(isObject);
      this.#schemas = new Map(tools.map(({ name, inputSchema }) => [name, inputSchema]));
      return await post(text, request);
    } finally {
      this.#hangUps.delete(request.id);
    }
  }

  #open(handshake: string): Promise<Posted> {
    const opening = this.#post(handshake).then((posted) => {
      const revision = resultIn(posted)?.protocolVersion;
      if (posted.sessionId === null || typeof revision !== "string") return posted;
      void this.#endSession();
      const headers = { "mcp-session-id": posted.sessionId, "mcp-protocol-version": revision };
      this.#session = { handshake, headers, ended: new AbortController() };
      void this.#listen(headers, this.#session.ended.signal);
      return posted;
    });
    const done = (): void => {
      this.#opening = undefined;
    };
    this.#opening = opening.then(done, done);
    return opening;
  }

  /** Relays the messages that belong to no request, across restarts of the gateway. */
  async #listen(headers: Record<string, string>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        const reply = await this.#fetch("GET", headers, signal);
        await this.#read(reply);
        if (reply.status >= 400 && reply.status < 429) return;
      } catch {
        // The client's next request reports a gateway that stays away.
      }
      await delay(RECONNECT_MS, undefined, { ref: false });
    }
  }

  async #endSession(): Promise<void> {
    if (!this.#session) return;
    this.#session.ended.abort();
    // Otherwise the gateway ends it once it has been idle.
    await this.#fetch("DELETE", this.#session.headers, AbortSignal.timeout(ENDING_MS)).catch(() => {});
  }

  async #post(body: string, headers: Record<string, string> = {}, hangUp?: AbortSignal): Promise<Posted> {
    const signal = hangUp ? AbortSignal.any([hangUp, this.#closed.signal]) : this.#closed.signal;
    const reply = await this.#fetch("POST", { ...headers, "content-type": "application/json" }, signal, body);
    return { status: reply.status, sessionId: reply.headers.get("mcp-session-id"), answer: await this.#read(reply) };
  }

  #fetch(method: string, own: Record<string, string>, signal: AbortSignal, body?: string): Promise<Response> {
    const headers = { ...this.#options.headers, accept: "application/json, text/event-stream", ...own };
    return outboundFetch(this.#options.url, { method, headers, body, signal, redirect: "error" });
  }

  /** Relays what comes before the answer. */
  async #read(reply: Response): Promise<Posted["answer"]> {
    for await (const text of textsOf(reply)) {
      const message = parse(text);
      if (message && !("method" in message)) return { text, message };
      if (message) this.#write(text);
    }
    return undefined;
  }

  /** In JSON, a line break is only ever a space. */
  #write(text: string): void {
    this.#options.write(text.replace(/[\r\n]/g, " "));
  }
}
