// Agents send the same `tools` on every turn, and it is often most of the body. A list that is known is not read again.

import { LRUCache } from "lru-cache";
import { type Member, scanJson } from "../base/json/scan.ts";
import type { JsonObject } from "../base/json/value.ts";
import type { Limits } from "../base/settings/limits.ts";
import { heapFor } from "./admission.ts";
import { type ParsedBody, readBody } from "./body.ts";

/** Requests share it, so none may change it. */
interface List {
  /** The whole member, from its key to its last bracket. */
  text: string;
  value: unknown[];
  schemas: ReadonlyMap<string, string>;
  values: number;
}

const KEY = '"tools"';
/** It ends as a list does, so what follows reads the same. */
const STAND_IN = `${KEY}:[]`;
const STAND_IN_VALUES = scanJson(STAND_IN, 1, Number.POSITIVE_INFINITY).values;
/** In a longer body the tools hardly count. */
const LONGEST_BODY = 512 * 1024;
const LISTS_PER_KEY = 32;
const HEAP_BYTES = 32 * 1024 * 1024;

const heapOf = (lists: List[]): number => lists.reduce((sum, list) => sum + heapFor(list.text.length, list.values), 0);

/** The position among the members of the one that starts there, or -1. */
const memberAt = ({ source }: ParsedBody, at: number): number => source.members.findIndex(([, start]) => start === at);

function listIn(body: ParsedBody, at: number, { json_depth, json_values }: Limits): List | undefined {
  const { text: whole, members, schemas } = body.source;
  const position = memberAt(body, at);
  const value = position === -1 ? undefined : (body.value as JsonObject).tools;
  if (!Array.isArray(value)) return undefined;
  const end = whole.lastIndexOf("]", members[position + 1]?.[1]) + 1;
  // Copies, since a slice would keep the conversation in memory.
  const copies = structuredClone({ text: whole.slice(at, end), schemas });
  const values = scanJson(copies.text, json_depth, json_values).values - STAND_IN_VALUES;
  return { text: copies.text, schemas: copies.schemas, value, values };
}

/** Undefined if the body is refused, or the list is no member of it after all. Reading it whole then says why. */
function readAround(text: string, at: number, list: List, limits: Limits): ParsedBody | undefined {
  let rest: ParsedBody;
  try {
    rest = readBody(text.slice(0, at) + STAND_IN + text.slice(at + list.text.length), limits);
  } catch {
    return undefined;
  }
  const values = rest.values + list.values;
  if (memberAt(rest, at) === -1 || values > limits.json_values) return undefined;
  (rest.value as JsonObject).tools = list.value;
  const shift = list.text.length - STAND_IN.length;
  const members = rest.source.members.map(([key, start]): Member => [key, start > at ? start + shift : start]);
  return { value: rest.value, source: { text, members, schemas: list.schemas }, values };
}

export class ToolLists {
  readonly #limits: Limits;
  /** Apart for each key, so that timing tells no caller of another's tools. */
  readonly #byKey = new LRUCache<string, List[]>({ maxSize: HEAP_BYTES, sizeCalculation: heapOf });

  constructor(limits: Limits) {
    this.#limits = limits;
  }

  /** As `readBody`, though a known list and the rest of its body have their values counted apart. */
  readBody(text: string, keyId: string): ParsedBody {
    const at = text.length > LONGEST_BODY ? -1 : text.indexOf(KEY);
    if (at === -1) return readBody(text, this.#limits);
    const lists = this.#byKey.get(keyId) ?? [];
    const known = lists.find((list) => text.slice(at, at + list.text.length) === list.text);
    if (known) return readAround(text, at, known, this.#limits) ?? readBody(text, this.#limits);
    const body = readBody(text, this.#limits);
    const list = listIn(body, at, this.#limits);
    if (list) this.#byKey.set(keyId, [list, ...lists.slice(0, LISTS_PER_KEY - 1)]);
    return body;
  }
}
