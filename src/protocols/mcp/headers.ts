// The `Mcp-*` headers that repeat parts of a body. A client's must agree with its body, and a server's are made anew.

import { isObject, type JsonObject } from "../../base/json/value.ts";
import { RpcRefusal, STATELESS_REVISION } from "./messages.ts";

export type RequestHeaders = Record<string, string | string[] | undefined>;

/** What the body says, by the header that repeats it. */
export type Repeated = Record<string, unknown>;

export const HEADER_MISMATCH = -32020;

const BASE64 = /^=\?base64\?(.*)\?=$/s;
const PLAIN = /^[!-~]([ -~]*[!-~])?$/;
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const DECIMAL = /^-?\d+(\.\d+)?$/;
const NAMED_BY = new Map([
  ["tools/call", "name"],
  ["prompts/get", "name"],
  ["resources/read", "uri"],
]);

const isScalar = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value);

export function repeatedOf(method: string, params: JsonObject | undefined): Repeated {
  const field = NAMED_BY.get(method);
  return { "mcp-method": method, ...(field && { "mcp-name": params?.[field] }) };
}

/** The arguments that a tool's schema marks with `x-mcp-header`. */
export function repeatedArguments(schema: unknown, value: unknown, found: Repeated = {}): Repeated {
  if (!isObject(schema)) return found;
  const header = schema["x-mcp-header"];
  if (typeof header === "string" && TOKEN.test(header)) found[`mcp-param-${header.toLowerCase()}`] = value;
  for (const [name, property] of Object.entries(isObject(schema.properties) ? schema.properties : {})) {
    repeatedArguments(property, isObject(value) && Object.hasOwn(value, name) ? value[name] : undefined, found);
  }
  return found;
}

export function headersFor(repeated: Repeated): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries(repeated)) {
    if (!isScalar(value)) continue;
    const text = String(value);
    headers[name] =
      PLAIN.test(text) && !BASE64.test(text) ? text : `=?base64?${Buffer.from(text).toString("base64")}?=`;
  }
  return headers;
}

export function standardHeaders(method: string, params: JsonObject | undefined): Record<string, string> {
  return { "mcp-protocol-version": STATELESS_REVISION, ...headersFor(repeatedOf(method, params)) };
}

function agrees(header: string, value: unknown): boolean {
  if (!isScalar(value)) return false;
  const encoded = BASE64.exec(header)?.[1];
  if (encoded !== undefined) return encoded === Buffer.from(String(value)).toString("base64");
  return typeof value === "number" && DECIMAL.test(header) ? Number(header) === value : header === String(value);
}

/** Only the stateless revision has `required` headers, but in any revision a proxy in front may have acted on one. */
export function checkHeaders(headers: RequestHeaders, repeated: Repeated, required: boolean): void {
  for (const [name, value] of Object.entries(repeated)) {
    const header = headers[name];
    if (header === undefined ? !required || !isScalar(value) : agrees(String(header), value)) continue;
    const message = `The header ${name} ${header === undefined ? "is missing" : "disagrees with the body"}.`;
    throw new RpcRefusal(400, { code: HEADER_MISMATCH, message });
  }
}
