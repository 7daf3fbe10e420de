// Finds and cuts out values in JSON bytes, without decoding them. Syntax is left to the parser: on malformed bytes a
// search only has to end.

import { type JsonObject, writeJson } from "./value.ts";

const [QUOTE, BACKSLASH, COMMA, COLON, SPACE] = [0x22, 0x5c, 0x2c, 0x3a, 0x20];
export const [OPEN_ARRAY, OPEN_OBJECT] = [0x5b, 0x7b];
const [CLOSE_ARRAY, CLOSE_OBJECT] = [0x5d, 0x7d];

/** A member of the outermost object, from its key to the end of its value. */
export type MemberSpan = [key: string, start: number, end: number];

function skipSpace(bytes: Buffer, from: number): number {
  let at = from;
  while ((bytes[at] as number) <= SPACE) at++;
  return at;
}

function endOfString(bytes: Buffer, opening: number): number {
  const { length } = bytes;
  for (let at = opening + 1; at < length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) return at + 1;
    if (byte === BACKSLASH) at++;
  }
  return length;
}

export function endOfValue(bytes: Buffer, start: number): number {
  const { length } = bytes;
  for (let at = start, depth = 0; at < length; at++) {
    const byte = bytes[at];
    if (byte === QUOTE) at = endOfString(bytes, at) - 1;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (--depth <= 0) return depth === 0 ? at + 1 : at;
    } else if (byte === COMMA && depth === 0) return at;
  }
  return length;
}

/** Walks the list or object that opens at `start`. `visit` is given the start of each entry, and answers with its end. */
export function eachEntry(bytes: Buffer, start: number, visit: (start: number) => number): number {
  let at = skipSpace(bytes, start + 1);
  if (bytes[at] === CLOSE_ARRAY || bytes[at] === CLOSE_OBJECT) return at + 1;
  for (; ; at = skipSpace(bytes, at + 1)) {
    at = skipSpace(bytes, visit(at));
    if (bytes[at] !== COMMA) return at + 1;
  }
}

/**
 * `endOf` is given each key with the start of its value, and answers with the value's end.
 * Throws a `SyntaxError` for a malformed key, and a `RangeError` past `most` members.
 */
export function memberSpans(bytes: Buffer, most: number, endOf: (key: string, start: number) => number): MemberSpan[] {
  const spans: MemberSpan[] = [];
  const opening = skipSpace(bytes, 0);
  if (bytes[opening] !== OPEN_OBJECT) return spans;
  eachEntry(bytes, opening, (start) => {
    const keyEnd = endOfString(bytes, start);
    const colon = skipSpace(bytes, keyEnd);
    if (bytes[start] !== QUOTE || bytes[colon] !== COLON) throw new SyntaxError("a member is malformed");
    const written = bytes.toString("utf8", start + 1, keyEnd - 1);
    const key: string = written.includes("\\") ? JSON.parse(`"${written}"`) : written;
    const end = endOf(key, skipSpace(bytes, colon + 1));
    if (spans.push([key, start, end]) > most) throw new RangeError("there are too many members");
    return end;
  });
  return spans;
}

interface ObjectBytes {
  bytes: Buffer;
  members: MemberSpan[];
}

/** `bytes` must be valid JSON. Any value but an object has no members. */
export const withMembers = (bytes: Buffer): ObjectBytes => ({
  bytes,
  members: memberSpans(bytes, Number.POSITIVE_INFINITY, (_key, start) => endOfValue(bytes, start)),
});

/** The object with only the members that are wanted, as they were written, and then those of `added`. */
export function keepMembers(
  { bytes, members }: Readonly<ObjectBytes>,
  isWanted: (key: string) => boolean,
  added: JsonObject = {},
): Buffer {
  const kept = members.filter(([key]) => isWanted(key));
  const more = writeJson(added).slice(1, -1);
  if (more === "" && kept.length > 0 && kept.length === members.length) return bytes;
  const entries = kept.map(([, start, end]) => bytes.subarray(start, end));
  if (more !== "") entries.push(Buffer.from(more));
  const object = Buffer.allocUnsafe(entries.reduce((size, { length }) => size + length + 1, 1) + Number(!entries[0]));
  let at = 0;
  for (const entry of entries) {
    object[at++] = COMMA;
    object.set(entry, at);
    at += entry.length;
  }
  object[0] = OPEN_OBJECT;
  object[object.length - 1] = CLOSE_OBJECT;
  return object;
}
