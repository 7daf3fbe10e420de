// One OpenAI-compatible provider: its connections, its credential and its refusals.

import { finished } from "node:stream/promises";
import type { Dispatcher } from "undici";
import { CountersignError } from "../base/errors.ts";
import { decoded, type HttpReply, type ReplyBody } from "../base/http/decode.ts";
import { outboundPool } from "../base/http/dispatcher.ts";
import { type ProxyServer, proxyFor } from "../base/http/proxy.ts";
import type { ModelProtocol } from "../base/protocol.ts";
import type { Limits } from "../base/settings/limits.ts";
import type { UpstreamSettings } from "../base/settings/upstreams.ts";
import { connectionFailed, type Redact, refusal, upstreamFailed } from "./failure.ts";
import { BoundedJson, type ReplyWeight } from "./weight.ts";

export interface Outgoing {
  /** Below the base URL, such as `/chat/completions`. */
  path: string;
  protocol?: Pick<ModelProtocol, "upstreamHeaders">;
  /** The caller's own. */
  headers?: Record<string, string> | undefined;
  /** JSON. With none the request is a GET. */
  body?: string | Buffer | undefined;
  stream?: boolean | undefined;
  /** Its form must have been checked. */
  traceparent?: string | undefined;
  signal: AbortSignal;
  /** For the body of a refusal. */
  weight?: ReplyWeight;
}

/** A shorter value is a placeholder, and hiding it would garble ordinary words. */
const SHORTEST_SECRET = 6;
/** A reply is read in steps of this size, between which other tenants get their time. */
const STEP_BYTES = 512 * 1024;

const utf8 = new TextDecoder();

export class Provider {
  readonly name: string;
  readonly limits: Limits;
  readonly redact: Redact;
  readonly #pool: Dispatcher;
  readonly #origin: string;
  readonly #proxy: ProxyServer | undefined;
  /** For the headers of a reply. Zero is no limit. */
  readonly #startMs: number;
  readonly #base: string;
  readonly #query: string;
  readonly #key: string | undefined;
  readonly #headers: Record<string, string>;

  constructor(name: string, { url, key, headers = {}, timeout_seconds = 0 }: UpstreamSettings, limits: Limits) {
    const address = new URL(url);
    this.name = name;
    this.limits = limits;
    this.#base = address.pathname.replace(/\/+$/, "");
    this.#query = address.search;
    this.#origin = address.origin;
    this.#proxy = proxyFor(address);
    this.#startMs = Math.round(timeout_seconds * 1000);
    this.#pool = outboundPool(address.origin, { maxResponseSize: limits.body_bytes });
    this.#key = key;
    this.#headers = {
      "content-type": "application/json",
      "accept-encoding": "identity",
      "user-agent": "countersign",
      ...(key && { authorization: `Bearer ${key}` }),
      ...Object.fromEntries(Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value])),
    };

    const secrets = [key ?? "", ...Object.values(headers), ...address.searchParams.values()]
      .map((value) => value.replace(/^(Bearer|Basic) /i, ""))
      .filter((value) => value.length >= SHORTEST_SECRET);
    this.redact = (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text);
  }

  /** Resolves when the provider has answered 200, with the body still to be read. */
  async send({ path, protocol, headers, body, traceparent, signal, stream, weight }: Outgoing): Promise<HttpReply> {
    signal.throwIfAborted();
    // undici stops this clock while the reader is behind.
    const idleMs = stream ? Math.ceil(this.limits.stream_idle_seconds * 1000) : 0;
    const sent = await this.#pool
      .request({
        origin: this.#origin,
        headersTimeout: this.#startMs || idleMs,
        bodyTimeout: idleMs,
        method: body === undefined ? "GET" : "POST",
        path: this.#base + path + this.#query,
        headers: {
          ...protocol?.upstreamHeaders?.(this.#key),
          ...this.#withOwn(headers),
          ...(traceparent && { traceparent }),
        },
        body: body ?? null,
        signal,
      })
      .catch((error) => this.fail(error, signal));
    const response = decoded(sent, this.limits.body_bytes);
    if (response.statusCode === 200) return response;
    throw refusal(response.statusCode, response.headers, await this.text(response.body, signal, weight), this.redact);
  }

  /** The operator's headers stand, but betas are a list, to which the caller's are added. */
  #withOwn(callers: Record<string, string> = {}): Record<string, string> {
    const headers = { ...callers, ...this.#headers };
    for (const [name, value] of Object.entries(callers)) {
      if (name.endsWith("-beta") && name in this.#headers) headers[name] += `,${value}`;
    }
    return headers;
  }

  async text(body: ReplyBody, signal: AbortSignal, weight?: ReplyWeight): Promise<string> {
    const json = new BoundedJson();
    let [bytes, steps] = [0, 0];
    body.on("data", (chunk: Buffer) => {
      try {
        weight?.received(chunk.length);
        json.add(chunk);
        bytes += chunk.length;
        if (!weight || bytes < (steps + 1) * STEP_BYTES) return;
        steps++;
        body.pause();
        void weight.turn().then(() => body.resume());
      } catch (refused) {
        body.destroy(refused as Error);
      }
    });
    await finished(body).catch((error) => this.fail(error, signal));
    // For the caller, which now parses it.
    if (steps > 0) await weight?.turn();
    return utf8.decode(json.take());
  }

  /** Throws the gateway's own error for one of undici's. */
  fail(error: Error & { code?: unknown }, signal: AbortSignal): never {
    signal.throwIfAborted();
    if (error instanceof CountersignError) throw error;
    const { body_bytes, stream_idle_seconds } = this.limits;
    const code = String(error.code);
    if (code === "UND_ERR_RES_EXCEEDED_MAX_SIZE") {
      throw upstreamFailed(`sent more than ${body_bytes} bytes (limits.body_bytes)`);
    }
    if (code === "UND_ERR_HEADERS_TIMEOUT" && this.#startMs) throw upstreamFailed("did not answer in timeout_seconds");
    if (/^UND_ERR_(HEADERS|BODY)_TIMEOUT$/.test(code)) {
      throw upstreamFailed(`sent nothing for ${stream_idle_seconds} seconds (limits.stream_idle_seconds)`);
    }
    if (/^(Z_|ZSTD_|ERR__ERROR_)/.test(code)) throw upstreamFailed("sent a compressed reply that is cut or damaged");
    throw connectionFailed(error, this.#proxy);
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}
