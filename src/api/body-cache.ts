// Agents resend their tools and their whole conversation on every turn. A part of a body that its key has sent before
// is compared, byte for byte, and not read again.

import { getHeapStatistics } from "node:v8";
import { crc32 } from "node:zlib";
import { LRUCache } from "lru-cache";
import { deepFreeze } from "../base/json/frozen.ts";
import { eachEntry, endOfValue, memberSpans, OPEN_ARRAY, OPEN_OBJECT } from "../base/json/spans.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import { type ParsedBody, type ParsedJson, readBody, readJsonBytes, withoutBom } from "./body.ts";

/** The list of tools, or one item of a conversation. */
interface Part extends ParsedJson {
  id: string;
  bytes: Buffer;
  /** The part that last followed this one, which is tried before its end is searched for. */
  next?: string;
}

/** A part where a body has it. `index` is its position in the list of `field`, unless it is that list. */
interface Found {
  part: Part;
  start: number;
  field: string;
  index: number | undefined;
}

const CONVERSATION_FIELDS: ReadonlySet<string> = new Set(["messages", "input", "system"]);
/** It delimits itself, as a part does, so that what is around it reads the same. */
const PLACEHOLDER = Buffer.from("{}");
/** A scan counts one value for the whole text, and a placeholder is another. */
const COUNTED_TWICE = 2;
/** Bounds the work that a body of tiny items can cause. */
const MOST_ITEMS = 20_000;
const MIB = 1024 * 1024;

/** Its bytes, its strings, and the values that are parsed from it and from the JSON in its strings. */
const sizeOf = ({ bytes, values }: Part): number => 1000 + 3 * bytes.length + 64 * values;

const isAt = ({ bytes: own }: Part, bytes: Buffer, start: number): boolean =>
  start + own.length <= bytes.length && own.compare(bytes, start, start + own.length) === 0;

export class BodyCache {
  readonly #limits: Limits;
  readonly #parts: LRUCache<string, Part>;
  /** Checksums of what was seen once. Only a second sight is kept, so that passing traffic evicts nothing. */
  readonly #seen = new Uint32Array(2 ** 20);

  constructor(limits: Limits) {
    this.#limits = limits;
    const maxSize = limits.body_cache_mb ? limits.body_cache_mb * MIB : getHeapStatistics().heap_size_limit / 8;
    this.#parts = new LRUCache({ maxSize: Math.ceil(maxSize), sizeCalculation: sizeOf });
  }

  /** As `readBody`. Keys share no part, so that timing tells no caller what another has sent. */
  readBody(received: Buffer, keyId: string): ParsedBody {
    try {
      return this.#readAround(withoutBom(received), keyId) ?? readBody(received, this.#limits);
    } catch {
      // Read whole, so that the refusal is in the same words.
      return readBody(received, this.#limits);
    }
  }

  #readAround(bytes: Buffer, keyId: string): ParsedBody | undefined {
    const found: Found[] = [];
    const members = memberSpans(bytes, this.#limits.json_values, (field, start) =>
      this.#endOfField(bytes, start, keyId, field, found),
    );
    const pieces: Buffer[] = [];
    let from = 0;
    for (const { part, start } of found) {
      pieces.push(bytes.subarray(from, start), PLACEHOLDER);
      from = start + part.bytes.length;
    }
    const rest = from === 0 ? bytes : Buffer.concat([...pieces, bytes.subarray(from)]);
    let { value, values, schemas } = readJsonBytes(rest, this.#limits);
    for (const { part, field, index } of found) {
      values += part.values - COUNTED_TWICE;
      if (index !== undefined) ((value as JsonObject)[field] as unknown[])[index] = part.value;
      else [(value as JsonObject)[field], schemas] = [part.value, part.schemas];
    }
    return values > this.#limits.json_values ? undefined : { value, values, source: { bytes, members, schemas } };
  }

  #endOfField(bytes: Buffer, start: number, keyId: string, field: string, found: Found[]): number {
    const isTools = field === "tools";
    if (bytes[start] !== OPEN_ARRAY || !(isTools || CONVERSATION_FIELDS.has(field))) return endOfValue(bytes, start);
    const scope = `${keyId} ${field}`;
    let previous: Part | undefined;
    const endOfPart = (at: number, index?: number): number => {
      const likely = previous?.next === undefined ? undefined : this.#parts.get(previous.next);
      const end = likely && isAt(likely, bytes, at) ? undefined : endOfValue(bytes, at);
      const part = end === undefined ? likely : this.#partOf(bytes.subarray(at, end), scope, isTools);
      if (part) found.push({ part, start: at, field, index });
      if (part && previous) previous.next = part.id;
      previous = part;
      return end ?? at + (part as Part).bytes.length;
    };
    if (isTools) return endOfPart(start);
    let count = 0;
    return eachEntry(bytes, start, (at) =>
      ++count > MOST_ITEMS || bytes[at] !== OPEN_OBJECT ? endOfValue(bytes, at) : endOfPart(at, count - 1),
    );
  }

  /** Undefined for bytes that are seen for the first time. */
  #partOf(given: Buffer, scope: string, isTools: boolean): Part | undefined {
    const checksum = crc32(given, crc32(scope));
    const id = `${checksum} ${scope}`;
    const known = this.#parts.get(id);
    if (known?.bytes.equals(given)) return known;
    const slot = checksum % this.#seen.length;
    if (this.#seen[slot] !== checksum) {
      this.#seen[slot] = checksum;
      return undefined;
    }
    const { value, ...read } = readJsonBytes(given, this.#limits, isTools ? ["tools"] : ["item", 0]);
    // Copies, since a slice would keep the whole body in memory.
    const bytes = Buffer.allocUnsafeSlow(given.length);
    given.copy(bytes);
    const part = { ...read, value: deepFreeze(value), id, bytes };
    this.#parts.set(id, part);
    return part;
  }
}
