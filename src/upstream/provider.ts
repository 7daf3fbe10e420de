// One OpenAI-compatible provider: its connections, its credential and its refusals.

import { Pool } from "undici";
import type { Limits } from "../base/settings/limits.ts";
import type { UpstreamSettings } from "../base/settings/upstreams.ts";
import type { Cancellation } from "./cancellation.ts";
import { type Redact, refusal } from "./failure.ts";
import { ProviderResponse } from "./response.ts";

export interface Outgoing {
  /** Below the base URL, such as `/chat/completions`. */
  path: string;
  /** JSON. With none the request is a GET. */
  body?: string | Buffer | undefined;
  /** Its form was checked at the door. */
  traceparent?: string | undefined;
  cancel: Cancellation;
}

/** A shorter value is a placeholder, and hiding it would garble ordinary words. */
const SHORTEST_SECRET = 6;

export class Provider {
  readonly name: string;
  readonly limits: Limits;
  readonly redact: Redact;
  readonly #pool: Pool;
  readonly #base: string;
  readonly #query: string;
  readonly #headers: string[];

  constructor(name: string, { url, key, headers = {}, timeout_seconds = 0 }: UpstreamSettings, limits: Limits) {
    const address = new URL(url);
    this.name = name;
    this.limits = limits;
    this.#base = address.pathname.replace(/\/+$/, "");
    this.#query = address.search;
    this.#pool = new Pool(address.origin, { headersTimeout: Math.round(timeout_seconds * 1000), bodyTimeout: 0 });
    this.#headers = Object.entries({
      "content-type": "application/json",
      "accept-encoding": "identity",
      "user-agent": "countersign",
      ...(key && { authorization: `Bearer ${key}` }),
      ...Object.fromEntries(Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value])),
    }).flat();

    const secrets = [key ?? "", ...Object.values(headers), ...address.searchParams.values()]
      .map((value) => value.replace(/^(Bearer|Basic) /i, ""))
      .filter((value) => value.length >= SHORTEST_SECRET);
    this.redact = (text) => secrets.reduce((rest, secret) => rest.replaceAll(secret, "[redacted]"), text);
  }

  /** Resolves when the provider has answered 200, with the body still to be read. */
  async send({ path, body, traceparent, cancel }: Outgoing): Promise<ProviderResponse> {
    if (cancel.reason) throw cancel.reason;
    const reply = new ProviderResponse(cancel, this.limits.body_bytes);
    this.#pool.dispatch(
      {
        method: body === undefined ? "GET" : "POST",
        path: this.#base + path + this.#query,
        headers: traceparent ? [...this.#headers, "traceparent", traceparent] : this.#headers,
        body: body ?? null,
      },
      reply,
    );
    await reply.started();
    if (reply.status === 200) return reply;
    throw refusal(reply.status, reply.headers, await reply.text(), this.redact);
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }
}
