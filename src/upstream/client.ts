// The `openai` client for the gateway's own calls, sent through a provider's pool, credential and limits.

import type { OpenAI } from "openai";
import { CountersignError, messageOf } from "../base/errors.ts";
import { Cancellation } from "./cancellation.ts";
import type { Provider } from "./provider.ts";

/** Never dialled: only the path of each request is used. */
const BASE = "http://upstream.invalid";

/** The client's own headers are dropped, so nothing that it found in an `OPENAI_` variable is sent. */
async function send(provider: Provider, url: string, { body, signal }: RequestInit = {}): Promise<Response> {
  const cancel = new Cancellation();
  signal?.throwIfAborted();
  signal?.addEventListener("abort", () => cancel.cancel(signal.reason), { once: true });
  try {
    const path = new URL(url).pathname;
    const reply = await provider.send({ path, body: typeof body === "string" ? body : undefined, cancel });
    return new Response(await reply.text(), { headers: { "content-type": "application/json" } });
  } catch (error) {
    if (!(error instanceof CountersignError)) throw error;
    // The summary, not the provider's words: these errors end in the log.
    const { status, headers, code, cause } = error;
    return Response.json({ error: { code, message: messageOf(cause) } }, { status, headers });
  }
}

export async function clientFor(provider: Provider): Promise<OpenAI> {
  const { OpenAI } = await import("openai");
  return new OpenAI({
    baseURL: BASE,
    apiKey: "unused",
    adminAPIKey: null,
    organization: null,
    project: null,
    webhookSecret: null,
    logLevel: "off",
    maxRetries: 0,
    timeout: Math.ceil(provider.limits.completion_seconds * 1000),
    fetch: (url, init) => send(provider, String(url), init),
  });
}
