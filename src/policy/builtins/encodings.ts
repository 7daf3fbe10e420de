// JSON, base 64 and URL queries as Go reads and writes them.

import { isUtf8 } from "node:buffer";
import { ExactNumber } from "../../base/json/value.ts";
import {
  asItems,
  asString,
  asStrings,
  type Builtin,
  type Correction,
  compareValues,
  readValue,
  replacedBy,
  sortedEntries,
  type Value,
  wrongType,
} from "./value.ts";

/** Much deeper, and the WASM runs out of stack. */
const MAX_DEPTH = 256;
const ESCAPED_BY_GO = /[<>&\u2028\u2029]/g;
const BASE64 = /^[A-Za-z0-9+/]*={0,2}$/;

function marshal(value: Value): string {
  if (value instanceof ExactNumber) return value.text;
  if (Array.isArray(value) || value instanceof Set) return `[${asItems(value).map(marshal)}]`;
  if (!(value instanceof Map)) {
    return JSON.stringify(value).replace(
      ESCAPED_BY_GO,
      (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
  }
  const entries = [...value].map(([key, member]) => [typeof key === "string" ? key : marshal(key), member] as const);
  const named = new Map<Value, Value>(entries);
  if (named.size < value.size) throw new RangeError("two keys are the same once they are strings");
  return `{${sortedEntries(named).map((entry) => entry.map(marshal).join(":"))}}`;
}

function isJson(text: Value | undefined): boolean {
  try {
    JSON.parse(asString(text));
    return true;
  } catch {
    return false;
  }
}

/** Go reads half a surrogate pair as U+FFFD. */
function wellFormed(value: Value, depth = 0): Value {
  if (depth > MAX_DEPTH) throw new RangeError(`the JSON is nested over ${MAX_DEPTH} deep`);
  const inner = (member: Value): Value => wellFormed(member, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  if (value instanceof Map) return new Map([...value].map(([key, member]) => [inner(key), inner(member)]));
  return typeof value === "string" ? value.toWellFormed() : value;
}

function unmarshal([text]: Value[]): Value {
  if (!isJson(asString(text))) throw new SyntaxError("the text is not JSON");
  return wellFormed(readValue(asString(text)));
}

function isBase64(text: string): boolean {
  const joined = text.replace(/[\r\n]/g, "");
  return joined.length % 4 === 0 && BASE64.test(joined);
}

/** Rules could do little with other bytes, and the WASM aborts on them. */
export function textOf(bytes: Buffer): string {
  if (!isUtf8(bytes)) throw new RangeError("the decoded bytes are not UTF-8 text");
  return bytes.toString();
}

function decode(text: string): string {
  if (!isBase64(text)) throw new SyntaxError("the text is not base 64");
  return textOf(Buffer.from(text, "base64"));
}

/** Padding is optional. */
function decodeUrl(text: string): string {
  if (/[+/]/.test(text)) throw new SyntaxError("the text is not base 64 for URLs");
  const padded = text.endsWith("=") ? text : text.padEnd(Math.ceil(text.length / 4) * 4, "=");
  return decode(padded.replaceAll("-", "+").replaceAll("_", "/"));
}

const encode = (text: Value | undefined): string => Buffer.from(asString(text)).toString("base64");

export const ENCODINGS: Record<string, Correction> = {
  "json.marshal": replacedBy(([value = null]) => marshal(value)),
  "json.unmarshal": replacedBy(unmarshal),
  "json.is_valid": replacedBy(([text]) => isJson(text)),
  "base64.is_valid": replacedBy(([text]) => typeof text === "string" && isBase64(text)),
  "base64.decode": replacedBy(([text]) => decode(asString(text))),
  "base64.encode": replacedBy(([text]) => encode(text)),
  "base64url.decode": replacedBy(([text]) => decodeUrl(asString(text))),
  "base64url.encode": replacedBy(([text]) => encode(text).replaceAll("+", "-").replaceAll("/", "_")),
};

function encodeQuery(text: string): string {
  return encodeURIComponent(text)
    .replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");
}

function decodeQuery(text: string): string {
  if (/%(?![0-9a-f]{2})/i.test(text)) throw new SyntaxError("a % is not followed by two hex digits");
  return text
    .replaceAll("+", " ")
    .replace(/(?:%..)+/g, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

export const URLQUERY: Record<string, Builtin> = {
  "urlquery.encode": ([text]) => encodeQuery(asString(text)),
  "urlquery.decode": ([text]) => decodeQuery(asString(text)),

  "urlquery.encode_object": ([object]) => {
    if (!(object instanceof Map)) throw wrongType(object, "an object");
    const pairs = sortedEntries(object).flatMap(([key, value]) => {
      const values = asStrings(value instanceof Set ? [...value].sort(compareValues) : value);
      return values.map((each) => `${encodeQuery(asString(key))}=${encodeQuery(each)}`);
    });
    return pairs.join("&");
  },

  "urlquery.decode_object": ([query]) => {
    if (asString(query).includes(";")) throw new SyntaxError("a semicolon is not a separator");
    const object: Record<string, string[]> = Object.create(null);
    for (const pair of asString(query).split("&").filter(Boolean)) {
      const [name = "", ...value] = pair.split("=");
      const key = decodeQuery(name);
      object[key] ??= [];
      object[key].push(decodeQuery(value.join("=")));
    }
    return object;
  },
};
