// The settings of lookups: JSON that the gateway fetches for the rules.

import { type Static, Type } from "@sinclair/typebox";
import type { ValidationIssue } from "../errors.ts";
import { Closed, MapOf, Name } from "../json/shape.ts";
import { pointerTo } from "../json/value.ts";

export const Lookup = Closed({
  url: Type.String({
    pattern: "^https?://",
    expected: "an http or https URL",
    description: "`{name}` in its path or in a query value stands for that argument of the call.",
  }),
  tools: Type.Array(Name(), { minItems: 1, description: "The tools whose calls need it." }),
  headers: MapOf(Type.String({ pattern: "^[ -~]*$", expected: "printable ASCII on one line" }), {
    default: {},
    description: "Sent with each request.",
  }),
  timeout_ms: Type.Integer({ minimum: 1, maximum: 60_000, default: 1000, description: "For the whole answer." }),
  cache_seconds: Type.Number({
    minimum: 0,
    maximum: 86_400,
    default: 0,
    description: "How long a replica reuses an answer. A release never does.",
  }),
  max_bytes: Type.Integer({ minimum: 1, maximum: 4_194_304, default: 262_144, description: "The longest answer." }),
  tenant: Name({ default: "default", description: "The tenant whose calls it serves." }),
});
export type Lookup = Static<typeof Lookup>;

export const Lookups = MapOf(Lookup, { default: {}, description: "What rules read as `input.lookups`, by name." });

export const LOOKUP_NAME = /^[A-Za-z]\w*$/;
export const PLACEHOLDER = /\{([^{}/?&#]+)\}/g;

function urlFault(url: string): string | undefined {
  // Placeholders become a character that no URL may have as it is.
  const marked = url.replace(PLACEHOLDER, "^");
  if (/[{}^#\\\s]/.test(url.replace(PLACEHOLDER, ""))) return "has a space, #, ^, \\ or a brace that is no placeholder";
  if (!/^https?:\/\/[^/?^]+(?:[/?]|$)/.test(marked)) return "must have a host, with no placeholder in it";
  if (!URL.canParse(marked)) return "is not a valid URL";
  const { username, password, search } = new URL(marked);
  if (username || password) return "has credentials; put them in headers";
  if (/[?&][^=&]*\^/.test(search)) return "has a placeholder in the name of a query parameter";
  return /%.?\^/.test(marked) ? "has a placeholder inside an escape" : undefined;
}

export function lookupConflicts(lookups: Record<string, Lookup>): ValidationIssue[] {
  return Object.entries(lookups).flatMap(([name, { url, headers, tools }]) => {
    const faults: [steps: string[], message: string | undefined | false][] = [
      [[], !LOOKUP_NAME.test(name) && "must be named with letters, digits and _, starting with a letter"],
      [["url"], urlFault(url)],
      [["tools"], tools.some((tool) => tool.includes("*")) && "must name each tool, with no *"],
      [["headers"], Object.keys(headers).some((header) => !/^[\w-]+$/.test(header)) && "has an invalid name"],
    ];
    return faults.flatMap(([steps, message]) =>
      message ? { pointer: pointerTo("lookups", name, ...steps), message } : [],
    );
  });
}
