// Fetches what the operator's own services know about a call, for `input.lookups`. Any failure is a doubt.

import { LRUCache } from "lru-cache";
import { request } from "undici";
import { decoded } from "../base/http/decode.ts";
import { outboundAgent } from "../base/http/dispatcher.ts";
import { type JsonDocument, readJson } from "../base/json/read.ts";
import { ExactNumber, type JsonObject, writeJson } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import { type Lookup, PLACEHOLDER } from "../base/settings/lookups.ts";
import type { PolicyInput } from "../policy/input.ts";
import { adviceError, type Doubt } from "./doubts.ts";

export interface LookedUp {
  lookups: JsonObject | undefined;
  doubts: Doubt[];
}

export interface LookupQuery {
  tenant: string;
  call: Pick<PolicyInput["call"], "name" | "arguments">;
  /** Asks the service, not the cache. */
  fresh: boolean;
}

const MAX_VALUE_LENGTH = 1024;
const MAX_CONNECTIONS = 64;
const MAX_CACHED_BYTES = 16 * 1024 * 1024;
/** Servers and proxies decode a path before they route it, some of them twice, so escaping these is not enough. */
const LEAVES_SEGMENT = /[/\\?#;\p{Cc}]|%[\da-f]{2}|^[.\s]+$/iu;

/** Its message is shown to the caller, so it has nothing of the URL or the answer. */
class LookupFailure extends Error {}
/** The same call would fail again. */
class UnusableArgument extends LookupFailure {}

function filling(name: string, args: JsonObject, inPath: boolean): string {
  const value = Object.hasOwn(args, name) ? args[name] : undefined;
  const isScalar = typeof value === "number" || typeof value === "boolean" || value instanceof ExactNumber;
  const text = isScalar ? writeJson(value) : value;
  if (typeof text !== "string" || text === "" || text.length > MAX_VALUE_LENGTH || !text.isWellFormed()) {
    throw new UnusableArgument(`the argument ${name} must be a number, or text of 1 to ${MAX_VALUE_LENGTH} characters`);
  }
  if (inPath && LEAVES_SEGMENT.test(text)) throw new UnusableArgument(`the argument ${name} is not one path segment`);
  return encodeURIComponent(text);
}

const urlOf = ({ url }: Lookup, args: JsonObject): string =>
  url.replace(PLACEHOLDER, (_whole, name: string, at: number) => filling(name, args, url.lastIndexOf("?", at) < 0));

function readAnswer(bytes: Buffer, { json_depth, json_values }: Limits): unknown {
  let document: JsonDocument;
  try {
    document = readJson(new TextDecoder("utf-8", { fatal: true }).decode(bytes), json_depth, json_values);
  } catch (error) {
    throw new LookupFailure(error instanceof RangeError ? error.message : "the answer is not JSON in UTF-8");
  }
  if (document.duplicates.length > 0) throw new LookupFailure("the answer repeats a key");
  return document.value;
}

export class Lookups {
  readonly #lookups: [name: string, lookup: Lookup][];
  readonly #limits: Limits;
  readonly #agent = outboundAgent({ connections: MAX_CONNECTIONS });
  readonly #cache = new LRUCache<string, { value: unknown }>({ maxSize: MAX_CACHED_BYTES });

  constructor(lookups: Record<string, Lookup>, limits: Limits) {
    this.#lookups = Object.entries(lookups);
    this.#limits = limits;
  }

  /** Undefined for a call that needs none. Never rejects. */
  find(query: LookupQuery): Promise<LookedUp> | undefined {
    const needed = this.#lookups.filter(
      ([, { tenant, tools }]) => tenant === query.tenant && tools.includes(query.call.name),
    );
    return needed.length === 0 ? undefined : this.#findAll(needed, query);
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  async #findAll(needed: [string, Lookup][], query: LookupQuery): Promise<LookedUp> {
    const results = await Promise.allSettled(needed.map(([name, lookup]) => this.#answer(name, lookup, query)));
    const lookups: JsonObject = {};
    const doubts: Doubt[] = [];
    for (const [index, [name]] of needed.entries()) {
      const result = results[index] as PromiseSettledResult<unknown>;
      if (result.status === "fulfilled") lookups[name] = result.value;
      else {
        const { reason } = result;
        const why = reason instanceof LookupFailure ? reason.message : `no answer came (${reason.code ?? reason.name})`;
        doubts.push(adviceError(`the lookup ${name} failed: ${why}`, !(reason instanceof UnusableArgument)));
      }
    }
    return { lookups, doubts };
  }

  async #answer(name: string, lookup: Lookup, { call, fresh }: LookupQuery): Promise<unknown> {
    const url = urlOf(lookup, call.arguments);
    const key = `${name} ${url}`;
    const cached = fresh ? undefined : this.#cache.get(key);
    if (cached) return cached.value;

    const bytes = await this.#fetch(url, lookup);
    const value = bytes && readAnswer(bytes, this.#limits);
    const ttl = Math.floor(lookup.cache_seconds * 1000);
    if (ttl > 0) this.#cache.set(key, { value }, { ttl, size: key.length + (bytes?.length ?? 0) });
    return value;
  }

  /** The signal alone would not end a request that is still waiting for a connection. */
  #fetch(url: string, lookup: Lookup): Promise<Buffer | null> {
    const abort = new AbortController();
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        reject(new LookupFailure(`it took longer than ${lookup.timeout_ms} ms (timeout_ms)`));
        abort.abort();
      }, lookup.timeout_ms);
      this.#download(url, lookup, abort.signal)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  /** Null for a 404. */
  async #download(url: string, { headers, max_bytes }: Lookup, signal: AbortSignal): Promise<Buffer | null> {
    const sent = Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
    const options = { dispatcher: this.#agent, headers: { accept: "application/json", ...sent }, signal };
    const reply = await request(url, options);
    const { statusCode } = reply;
    if (statusCode !== 200) {
      await reply.body.dump();
      if (statusCode === 404) return null;
      throw new LookupFailure(`the service answered ${statusCode}`);
    }
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of decoded(reply).body) {
      bytes += chunk.length;
      if (bytes > max_bytes) throw new LookupFailure(`the answer is longer than ${max_bytes} bytes (max_bytes)`);
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }
}
