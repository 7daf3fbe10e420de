// Calls a gateway with one key. Commands and the console share it, so it uses nothing but the web platform.

import { createParser, type EventSourceMessage } from "eventsource-parser";
import { CountersignError, ERRORS, type ErrorCode, messageOf } from "../base/errors.ts";
import { readJson } from "../base/json/read.ts";
import { isObject, writeJson } from "../base/json/value.ts";
import type { Page } from "../store/page.ts";

/** Undefined and empty values are left out. */
export type Query = Record<string, string | number | boolean | null | undefined>;

export interface Sending {
  query?: Query;
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export interface StreamItem {
  /** Where to resume. */
  id: string | undefined;
  /** Undefined in the first item, which says only that the stream has begun. */
  data: unknown;
}

type Fetch = (url: string, init: RequestInit) => Promise<Response>;

const PATIENCE_MS = 30_000;
/** Three missed keep-alives. */
const SILENCE_MS = 45_000;
const PAGE = 200;

function jsonIn(text: string): unknown {
  try {
    return readJson(text).value;
  } catch {
    return undefined;
  }
}

function refusalIn(body: unknown, status?: number): CountersignError | undefined {
  const error = isObject(body) ? body.error : undefined;
  if (!isObject(error) || !Object.hasOwn(ERRORS, String(error.code))) return undefined;
  return new CountersignError(error.code as ErrorCode, messageOf(error), { status });
}

/** The path of one object. Text that is no id could name another route. */
export function pathOf(collection: string, id: string): string {
  if (/^[a-z]+_\w+$/.test(id)) return `/v1/${collection}/${id}`;
  throw new CountersignError("not_found", `${JSON.stringify(id)} is not an id.`);
}

/** Every failure is a `CountersignError`: the gateway's own, or `gateway_unreachable`. */
export class GatewayClient {
  readonly url: string;
  readonly #key: string;
  readonly #fetch: Fetch;

  constructor(url: string, key: string, send: Fetch = fetch) {
    if (!/^[!-~]*$/.test(key)) throw new CountersignError("invalid_api_key", "A key has no spaces or accents.");
    this.url = url.replace(/\/+$/, "");
    this.#key = key;
    // A browser's `fetch` throws when it is called as another object's method.
    this.#fetch = (address, init) => send(address, init);
  }

  /** The reply is a success, and is left unread. */
  async open(method: string, path: string, { query = {}, body, headers, signal }: Sending = {}): Promise<Response> {
    const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
    const search = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
    const response = await this.#fetch(`${this.url}${path}${search && `?${search}`}`, {
      method,
      signal,
      redirect: "error",
      cache: "no-store",
      body: body === undefined ? undefined : writeJson(body),
      headers: {
        ...(this.#key && { authorization: `Bearer ${this.#key}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
    }).catch(this.#lost);
    if (response.ok) return response;
    const refusal = refusalIn(jsonIn(await response.text().catch(this.#lost)), response.status);
    if (refusal) throw refusal;
    if (response.status === 429) throw new CountersignError("rate_limited", `A proxy before ${this.url} answered 429.`);
    throw this.#unreachable(`something else answered, with status ${response.status}`);
  }

  /** Without a signal, it gives up after 30 seconds. */
  async send<T>(method: string, path: string, sending?: Sending): Promise<T> {
    const response = await this.open(method, path, { signal: AbortSignal.timeout(PATIENCE_MS), ...sending });
    const answer = jsonIn(await response.text().catch(this.#lost));
    if (answer === undefined) throw this.#unreachable("the answer is not JSON");
    return answer as T;
  }

  get<T>(path: string, query?: Query): Promise<T> {
    return this.send("GET", path, { query });
  }

  post<T>(path: string, body: unknown): Promise<T> {
    return this.send("POST", path, { body });
  }

  /** Follows the cursors of a list until it has `limit` items. */
  async list<T>(path: string, query: Query = {}, limit = Number.POSITIVE_INFINITY): Promise<Page<T>> {
    const items: T[] = [];
    let cursor: string | null = null;
    do {
      const page: Page<T> = await this.get(path, { ...query, cursor, limit: Math.min(PAGE, limit - items.length) });
      items.push(...page.items);
      cursor = page.next_cursor;
    } while (cursor && items.length < limit);
    return { items, next_cursor: cursor };
  }

  /** Reads one stream of server-sent events to its end. An error event is thrown. */
  async *events(path: string, sending: Sending = {}): AsyncGenerator<StreamItem> {
    const connection = new AbortController();
    const signal = AbortSignal.any([connection.signal, ...(sending.signal ? [sending.signal] : [])]);
    const watchSilence = () => setTimeout(() => connection.abort(new Error("it fell silent")), SILENCE_MS);
    const messages: Partial<EventSourceMessage>[] = [];
    const parser = createParser({ onEvent: (message) => messages.push(message) });
    let silence = watchSilence();
    try {
      const { body, headers } = await this.open(sending.body ? "POST" : "GET", path, { ...sending, signal });
      if (!body || !headers.get("content-type")?.startsWith("text/event-stream"))
        throw this.#unreachable("the answer is no event stream");
      const reader = body.pipeThrough(new TextDecoderStream()).getReader();
      for (let first = true; ; first = false) {
        const { value, done } = await reader.read().catch(this.#lost);
        if (done) return;
        clearTimeout(silence);
        // The parser drops an id that comes with no data, which is how a stream says where it starts.
        if (first) messages.push({ id: /^id: (.*)\n\n/.exec(value)?.[1] });
        parser.feed(value);
        for (const { id, data: text } of messages.splice(0)) {
          const data = text ? jsonIn(text) : undefined;
          const refusal = refusalIn(data);
          if (refusal) throw refusal;
          yield { id, data };
        }
        silence = watchSilence();
      }
    } finally {
      clearTimeout(silence);
      connection.abort();
    }
  }

  #unreachable(why: string): CountersignError {
    return new CountersignError("gateway_unreachable", `Cannot reach a gateway at ${this.url}: ${why}.`);
  }

  readonly #lost = (error: Error): never => {
    throw this.#unreachable(messageOf(error.cause ?? "") || error.message);
  };
}

/** Whether trying again later may work. */
export const isPassing = (error: unknown): boolean => error instanceof CountersignError && ERRORS[error.code].retry;
