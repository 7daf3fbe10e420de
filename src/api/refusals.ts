// The providers' routes that the gateway refuses for every key, and why. Any other unknown route is a 404.

import { CountersignError, notFound } from "../base/errors.ts";

const FETCHES = "is not relayed, since it could fetch a withheld call, or another tenant's.";

const REFUSED: [path: RegExp, message: string][] = [
  [/^\/v1\/responses\/./, `A route for stored responses ${FETCHES} Keep the reply to POST /v1/responses.`],
  [/^\/v1\/conversations(\/|$)/, `A route for conversations ${FETCHES} Send input, or previous_response_id.`],
  [/^\/v1\/chat\/completions\/./, `A route for stored completions ${FETCHES} Keep the reply to the POST.`],
  [/^\/v1\/(messages\/)?batches(\/|$)/, `A route for batches ${FETCHES} Send each request by itself.`],
  [
    /^\/v1\/((messages\/)?threads|assistants)(\/|$)/,
    `A route for threads or assistants ${FETCHES} Send the whole conversation.`,
  ],
  [/^\/v1\/(files|uploads|containers|vector_stores|evals)(\/|$)/, `A route for what the provider stores ${FETCHES}`],
  [/^\/v1\/realtime(\/|$)/, "The Realtime API is not relayed, since its calls would not be judged."],
];

const ADVICE: [path: RegExp, advice: string][] = [
  [/^\/v1\/chat\/completions\/?$/, "Use POST. Stored completions are not listed."],
  // Some SDKs add `/v1` to a base URL, and others expect it there.
  [/^\/v1\/v1\//, "Remove /v1 from the end of the client's base URL."],
  [/^\/(chat\/completions|responses|messages|embeddings|models)(\/|$)/, "Add /v1 to the client's base URL."],
];

export function refusalOf(method: string, path: string, upgrade: string | undefined): CountersignError {
  if (/websocket/i.test(upgrade ?? "")) {
    // At this status Codex turns to HTTP at once.
    return new CountersignError("unsupported_api", "WebSockets are not relayed. Use HTTP.", { status: 426 });
  }
  const [, message] = REFUSED.find(([pattern]) => pattern.test(path)) ?? [];
  if (message) return new CountersignError("unsupported_api", message);
  const unknown = notFound("route", `${method} ${path}`);
  const [, advice] = ADVICE.find(([pattern]) => pattern.test(path)) ?? [];
  return advice ? new CountersignError("not_found", `${unknown.message} ${advice}`) : unknown;
}
