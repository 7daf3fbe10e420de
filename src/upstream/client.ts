// The `openai` client for the gateway's own calls, sent through a provider's pool, credential and limits.

import type { OpenAI } from "openai";
import { CountersignError, messageOf } from "../base/errors.ts";
import type { Provider } from "./provider.ts";

/** Never dialled: only the path of each request is used. */
const BASE = "http://upstream.invalid";
/** These calls are short, and other work queues behind them. */
const PATIENCE_SECONDS = 90;

/** The client's own headers are dropped, so nothing that it found in an `OPENAI_` variable is sent. */
async function send(provider: Provider, url: string, init: RequestInit = {}): Promise<Response> {
  const signal = init.signal ?? new AbortController().signal;
  try {
    const path = new URL(url).pathname;
    const { body } = await provider.send({ path, body: typeof init.body === "string" ? init.body : undefined, signal });
    return new Response(await provider.text(body, signal), { headers: { "content-type": "application/json" } });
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
    timeout: Math.ceil(Math.min(PATIENCE_SECONDS, provider.limits.completion_seconds) * 1000),
    fetch: (url, init) => send(provider, String(url), init),
  });
}
