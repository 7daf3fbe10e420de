// Agents resend their tools and their whole conversation on every turn. A part of a body that its key has sent before
// is compared, byte for byte, and not read again.

import { getHeapStatistics } from "node:v8";
import { crc32 } from "node:zlib";
import { LRUCache } from "lru-cache";
import { deepFreeze, joinRuns, shareRun } from "../base/json/frozen.ts";
import { eachEntry, endOfValue, memberSpans, OPEN_ARRAY, OPEN_OBJECT } from "../base/json/spans.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import { type ParsedBody, type ParsedJson, readBody, readJsonBytes, withoutBom } from "./body.ts";

/** The list of tools, or a run of a conversation's items. */
interface Part extends ParsedJson {
  id: string;
  bytes: Buffer;
  /** The part that last followed this one, which is tried before any end is searched for. */
  next?: string;
}

/** Where a body has a part. A run is at `index` in the list of `field`, with each earlier run counted as one item. */
interface Place {
  start: number;
  field: string;
  index: number;
}

const TOOLS = "tools";
const CONVERSATION_FIELDS: ReadonlySet<string> = new Set(["messages", "input", "system"]);
/** A run ends with the first object that takes it past this size, so every turn cuts a conversation alike. */
const RUN_BYTES = 8 * 1024;
/** It delimits itself, as a part does, so that what is around it reads the same. */
const PLACEHOLDER = Buffer.from("{}");
const [OPEN_LIST, CLOSE_LIST] = [Buffer.from("["), Buffer.from("]")];
const MIB = 1024 * 1024;
const IDLE_MS = 3_600_000;

/** Its bytes, its strings, and the values that are parsed from it and from the JSON in its strings. */
const sizeOf = ({ bytes, values }: Part): number => 1000 + 4 * bytes.length + 64 * values;

const isAt = ({ bytes: own }: Part, bytes: Buffer, start: number): boolean =>
  start + own.length <= bytes.length && own.compare(bytes, start, start + own.length) === 0;

/** The parts of one body, in its order. Each is used once, since readers tell two like items apart by their identity. */
class FoundParts {
  readonly places = new Map<Part, Place>();
  /** Those that the parts have beyond their placeholders. */
  values = 0;
  readonly #maxValues: number;

  constructor(maxValues: number) {
    this.#maxValues = maxValues;
  }

  /** False if the body has the part already. Throws past the limit, so that no more of such a body is parsed. */
  add(part: Part, place: Place): boolean {
    if (this.places.has(part)) return false;
    this.places.set(part, place);
    // A scan counts one value for its whole text, one for a placeholder, and one for the list around a run.
    this.values += part.values - (place.field === TOOLS ? 2 : 3);
    if (this.values > this.#maxValues) throw new RangeError("there are too many values");
    return true;
  }
}

/** Puts the parts in the place of their placeholders. */
function withParts(rest: ParsedJson, found: FoundParts): ParsedJson {
  const body = rest.value as JsonObject;
  let { schemas } = rest;
  const lists = new Map<string, { runs: unknown[][]; done: number }>();
  for (const [part, { field, index }] of found.places) {
    if (field === TOOLS) [body.tools, schemas] = [part.value, part.schemas];
    else {
      const { runs, done } = lists.get(field) ?? { runs: [], done: 0 };
      runs.push((body[field] as unknown[]).slice(done, index), part.value as unknown[]);
      lists.set(field, { runs, done: index + 1 });
    }
  }
  for (const [field, { runs, done }] of lists)
    body[field] = joinRuns([...runs, (body[field] as unknown[]).slice(done)]);
  return { value: body, values: rest.values + found.values, schemas };
}

export class BodyCache {
  readonly #limits: Limits;
  readonly #parts: LRUCache<string, Part>;
  /** Checksums of what was seen once. Only a second sight is kept, so that passing traffic evicts nothing. */
  readonly #seen = new Uint32Array(2 ** 18);

  constructor(limits: Limits) {
    this.#limits = limits;
    const maxSize = limits.body_cache_mb ? limits.body_cache_mb * MIB : getHeapStatistics().heap_size_limit / 8;
    this.#parts = new LRUCache({
      maxSize: Math.ceil(maxSize),
      sizeCalculation: sizeOf,
      ttl: IDLE_MS,
      updateAgeOnGet: true,
    });
  }

  /** Call it every minute, so that a quiet gateway does not keep text that the store has erased. */
  forgetIdle(): void {
    this.#parts.purgeStale();
  }

  /** As `readBody`. Keys share no part, so that timing tells no caller what another has sent. */
  readBody(received: Buffer, keyId: string): ParsedBody {
    try {
      return this.#readAround(withoutBom(received), keyId);
    } catch {
      // Read whole, so that the refusal is in the same words.
      return readBody(received, this.#limits);
    }
  }

  #readAround(bytes: Buffer, keyId: string): ParsedBody {
    const found = new FoundParts(this.#limits.json_values);
    const members = memberSpans(bytes, this.#limits.json_values, (field, start) => {
      const isList = bytes[start] === OPEN_ARRAY;
      if (isList && CONVERSATION_FIELDS.has(field)) return this.#findRuns(bytes, start, keyId, field, found);
      const end = endOfValue(bytes, start);
      const part = isList && field === TOOLS && this.#partOf(bytes.subarray(start, end), keyId, field);
      if (part) found.add(part, { start, field, index: 0 });
      return end;
    });
    const pieces: Buffer[] = [];
    let from = 0;
    for (const [part, { start }] of found.places) {
      pieces.push(bytes.subarray(from, start), PLACEHOLDER);
      from = start + part.bytes.length;
    }
    const rest = from === 0 ? bytes : Buffer.concat([...pieces, bytes.subarray(from)]);
    const { value, values, schemas } = withParts(readJsonBytes(rest, this.#limits), found);
    if (values > this.#limits.json_values) throw new RangeError("there are too many values");
    return { value, values, source: { bytes, members, schemas } };
  }

  /** Adds the known runs of the list that opens at `opening`, and answers with its end. */
  #findRuns(bytes: Buffer, opening: number, keyId: string, field: string, found: FoundParts): number {
    let previous: Part | undefined;
    /** The run that is being passed. */
    let run: { start: number; index: number } | undefined;
    let items = 0;
    return eachEntry(bytes, opening, (at) => {
      const likely = run || previous?.next === undefined ? undefined : this.#parts.get(previous.next);
      const known = likely && !found.places.has(likely) && isAt(likely, bytes, at) ? likely : undefined;
      const end = known ? at + known.bytes.length : endOfValue(bytes, at);
      const { start, index } = run ?? { start: at, index: items };
      items++;
      if (!known && (end - start < RUN_BYTES || bytes[at] !== OPEN_OBJECT)) {
        run ??= { start, index };
        return end;
      }
      const part = known ?? this.#partOf(bytes.subarray(start, end), keyId, field);
      if (part && found.add(part, { start, field, index })) {
        items = index + 1;
        if (previous) previous.next = part.id;
      }
      [previous, run] = [part, undefined];
      return end;
    });
  }

  /** Undefined for bytes that are seen for the first time. */
  #partOf(given: Buffer, keyId: string, field: string): Part | undefined {
    const scope = `${keyId} ${field}`;
    const checksum = crc32(given, crc32(scope));
    const id = `${checksum} ${scope}`;
    const known = this.#parts.get(id);
    if (known?.bytes.equals(given)) return known;
    const slot = checksum % this.#seen.length;
    if (this.#seen[slot] !== checksum) {
      this.#seen[slot] = checksum;
      return undefined;
    }
    const list = field === TOOLS ? given : Buffer.concat([OPEN_LIST, given, CLOSE_LIST]);
    const { value, ...read } = readJsonBytes(list, this.#limits, [field]);
    // A copy, since a slice would keep the whole body in memory.
    const bytes = Buffer.allocUnsafeSlow(given.length);
    given.copy(bytes);
    const part = { ...read, value: field === TOOLS ? deepFreeze(value) : shareRun(value as unknown[]), id, bytes };
    this.#parts.set(id, part);
    return part;
  }
}
