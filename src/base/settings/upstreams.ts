// The providers that answer, and which model names go to which of them.

import { type Static, Type } from "@sinclair/typebox";
import type { ValidationIssue } from "../errors.ts";
import { Closed, MapOf, Name } from "../json/shape.ts";
import { pointerTo } from "../json/value.ts";

export const UpstreamSettings = Closed({
  url: Type.String({
    pattern: "^https?://",
    expected: "an http or https URL, such as https://api.openai.com/v1",
    description: "The base URL of an OpenAI-compatible API, with its `/v1`.",
  }),
  key: Type.Optional(
    Type.String({
      pattern: "^[!-~]+$",
      expected: "printable ASCII with no spaces",
      description: "Sent as a bearer token.",
    }),
  ),
  headers: Type.Optional(
    MapOf(Type.String({ pattern: "^[ -~]*$", expected: "printable ASCII" }), {
      description: "Sent with every request, such as Azure's `api-key`.",
    }),
  ),
  timeout_seconds: Type.Optional(
    Type.Number({
      minimum: 1,
      maximum: 86_400,
      description: "Time for a reply to start, after which a fallback is tried. Default: the whole deadline.",
    }),
  ),
});
export type UpstreamSettings = Static<typeof UpstreamSettings>;

export const Upstreams = MapOf(UpstreamSettings, {
  default: {},
  description: "Providers, by name. `default`, or the only one, takes models that name no other.",
});
export type Upstreams = Static<typeof Upstreams>;

const destination = {
  upstream: Type.Optional(Name({ description: "A name in `upstreams`. Default: the default upstream." })),
  model: Type.Optional(Name({ description: "The provider's name for the model. Default: the name requested." })),
};

const Fallback = Closed({
  ...destination,
  supports: Type.Array(Name(), {
    default: [],
    description: "What it honours beyond plain chat: request fields, content part types and `strict_tools`.",
  }),
});

export const Models = MapOf(
  Closed({
    ...destination,
    fallbacks: Type.Array(Fallback, { default: [], description: "Tried in order when the upstream fails." }),
  }),
  { default: {}, description: "Aliases and fallbacks, by the name requested or a glob such as `claude-*`." },
);
export type Models = Static<typeof Models>;

export function defaultUpstream(upstreams: Upstreams): string | undefined {
  const names = Object.keys(upstreams);
  return names.length === 1 ? names[0] : names.find((name) => name === "default");
}

const HEADER_NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const GATEWAY_HEADER = /^(content-.*|accept-encoding|transfer-encoding|connection|keep-alive|upgrade|expect)$/i;

function addressFault(text: string): string | undefined {
  if (!URL.canParse(text)) return "is not a valid URL";
  const url = new URL(text);
  if (url.username || url.password) return "must hold no credentials; use key or headers";
  if (/\/chat\/completions\/*$/.test(url.pathname)) return "is the base URL; remove /chat/completions";
  return undefined;
}

/** Of the `url` and `headers` of the service at `pointer`. */
export function endpointIssues(pointer: string, url: string, headers: Record<string, string> = {}): ValidationIssue[] {
  const message = addressFault(url);
  const refused = Object.keys(headers).filter((header) => !HEADER_NAME.test(header) || GATEWAY_HEADER.test(header));
  return [
    ...(message ? [{ pointer: `${pointer}/url`, message }] : []),
    ...refused.map((header) => ({
      pointer: pointer + pointerTo("headers", header),
      message: "is no header that can be set",
    })),
  ];
}

export function upstreamConflicts({ upstreams, models }: { upstreams: Upstreams; models: Models }): ValidationIssue[] {
  const issues = Object.entries(upstreams).flatMap(([name, { url, headers }]) =>
    endpointIssues(pointerTo("upstreams", name), url, headers),
  );
  const names = Object.keys(upstreams);
  const check = (upstream: string | undefined, ...path: (string | number)[]): void => {
    if (upstream === undefined ? defaultUpstream(upstreams) : names.includes(upstream)) return;
    const message = `must name one of upstreams: ${names.join(", ") || "there are none"}`;
    issues.push({ pointer: pointerTo("models", ...path, "upstream"), message });
  };
  for (const [name, { upstream, fallbacks }] of Object.entries(models)) {
    check(upstream, name);
    for (const [position, fallback] of fallbacks.entries()) check(fallback.upstream, name, "fallbacks", position);
  }
  return issues;
}
