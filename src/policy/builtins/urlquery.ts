// `urlquery.*`

import { asString, asStrings, wrongType } from "./operands.ts";
import { type Builtin, compareValues, sortedEntries } from "./value.ts";

function encode(text: string): string {
  return encodeURIComponent(text)
    .replace(/[!'()*]/g, (char) => `%${char.charCodeAt(0).toString(16).toUpperCase()}`)
    .replaceAll("%20", "+");
}

function decode(text: string): string {
  if (/%(?![0-9a-f]{2})/i.test(text)) throw new SyntaxError("a % is not followed by two hex digits");
  return text
    .replaceAll("+", " ")
    .replace(/(?:%..)+/g, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

export const URLQUERY: Record<string, Builtin> = {
  "urlquery.encode": ([text]) => encode(asString(text)),
  "urlquery.decode": ([text]) => decode(asString(text)),

  "urlquery.encode_object": ([object]) => {
    if (!(object instanceof Map)) throw wrongType(object, "an object");
    const pairs = sortedEntries(object).flatMap(([key, value]) => {
      const values = asStrings(value instanceof Set ? [...value].sort(compareValues) : value);
      return values.map((each) => `${encode(asString(key))}=${encode(each)}`);
    });
    return pairs.join("&");
  },

  "urlquery.decode_object": ([query]) => {
    if (asString(query).includes(";")) throw new SyntaxError("a semicolon is not a separator");
    const object: Record<string, string[]> = Object.create(null);
    for (const pair of asString(query).split("&").filter(Boolean)) {
      const [name = "", ...value] = pair.split("=");
      const key = decode(name);
      object[key] ??= [];
      object[key].push(decode(value.join("=")));
    }
    return object;
  },
};
