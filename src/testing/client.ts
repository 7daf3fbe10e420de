// Calls a gateway with one key, and answers with whatever came back: no status is an exception.

import { outboundFetch } from "../base/http/proxy.ts";
import { writeJson } from "../base/json/value.ts";
import type { KeyRequest } from "../identity/keys.ts";

export interface Answered {
  status: number;
  headers: Headers;
  text: string;
  /** Parsed, if it is JSON. */
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into it freely
  body: any;
}

export interface SendOptions {
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** Told of all the text so far, each time that more of the reply arrives. */
  onText?(text: string): void;
}

async function watched({ body }: Response, onText: (text: string) => void): Promise<string> {
  let text = "";
  for await (const piece of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    text += piece;
    onText(text);
  }
  return text;
}

export class Client {
  readonly #gateway: { readonly url: string };
  readonly key: string;
  /** Of the key, when it was made by `newKey`. */
  readonly id: string;

  constructor(gateway: { readonly url: string }, key: string, id = "") {
    this.#gateway = gateway;
    this.key = key;
    this.id = id;
  }

  /** What an OpenAI client needs: `new OpenAI(client.connection)`. */
  get connection(): { baseURL: string; apiKey: string; maxRetries: number } {
    return { baseURL: `${this.#gateway.url}/v1`, apiKey: this.key, maxRetries: 0 };
  }

  /** A string body is sent as it is. The reply is left unread, for streams. */
  fetch(method: string, path: string, body?: unknown, { headers, signal }: SendOptions = {}): Promise<Response> {
    return outboundFetch(this.#gateway.url + path, {
      method,
      signal,
      body: body === undefined || typeof body === "string" ? body : writeJson(body),
      headers: {
        ...(this.key && { authorization: `Bearer ${this.key}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      },
    });
  }

  async send(method: string, path: string, body?: unknown, options?: SendOptions): Promise<Answered> {
    const response = await this.fetch(method, path, body, options);
    const { status, headers } = response;
    const text = await (options?.onText ? watched(response, options.onText) : response.text());
    return {
      status,
      headers,
      text,
      body: headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined,
    };
  }

  get(path: string, options?: SendOptions): Promise<Answered> {
    return this.send("GET", path, undefined, options);
  }

  post(path: string, body?: unknown, options?: SendOptions): Promise<Answered> {
    return this.send("POST", path, body, options);
  }

  delete(path: string, options?: SendOptions): Promise<Answered> {
    return this.send("DELETE", path, undefined, options);
  }

  /** A chat completion. `fields` add to, or replace, a model and one user message. */
  chat(fields: object = {}, options?: SendOptions): Promise<Answered> {
    const body = { model: "scripted", messages: [{ role: "user", content: "Hello" }], ...fields };
    return this.post("/v1/chat/completions", body, options);
  }

  /** Needs the admin role. With no `profile`, the key has none. */
  async newKey(request: KeyRequest): Promise<Client> {
    const { status, body, text } = await this.post("/v1/keys", { ...request, profile: request.profile ?? false });
    if (status !== 201) throw new Error(`Making a key answered ${status}: ${text}`);
    return new Client(this.#gateway, body.key, body.id);
  }
}
