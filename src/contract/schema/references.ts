// Finds where a `$ref` leads, inside one schema document and nowhere else.

import { unescape as unescapeUri } from "node:querystring";
import { sameJson } from "../../base/json/canonical.ts";
import { isObject, type JsonObject, stepsOf } from "../../base/json/value.ts";
import type { Dialect } from "./dialect.ts";

/** A value in the document, with the context in which it is read. */
export interface SchemaLocation {
  value: unknown;
  pointer: string;
  dialect: Dialect;
  /** The nearest schema with an `$id`, or else the root. */
  resource: Resource;
}

export interface Resource {
  address: string;
  value: unknown;
  pointer: string;
  anchors: Map<string, SchemaLocation[]>;
}

const ROOT_ADDRESS = "tool://parameters/";
const OUTSIDE = "must refer to a part of this schema, such as #/$defs/Name; other documents are never fetched";

function resolveAddress(reference: string, base: string): string | undefined {
  return URL.canParse(reference, base) ? new URL(reference, base).href : undefined;
}

function splitFragment(reference: string): [path: string, fragment: string] {
  const mark = reference.indexOf("#");
  return mark === -1 ? [reference, ""] : [reference.slice(0, mark), reference.slice(mark + 1)];
}

function append(map: Map<string, SchemaLocation[]>, key: string, place: SchemaLocation): void {
  const places = map.get(key);
  if (places) places.push(place);
  else map.set(key, [place]);
}

/** Generators repeat a schema, id and all, wherever it is used. Only a name for two different schemas is a fault. */
function only(places: SchemaLocation[] | undefined, missing: string): SchemaLocation | string {
  const [first, ...others] = places ?? [];
  if (!first) return missing;
  return others.every(({ value }) => sameJson(value, first.value)) ? first : "names two different schemas";
}

export class References {
  readonly root: SchemaLocation;
  readonly #resources = new Map<string, SchemaLocation[]>();
  readonly #dynamicAnchors = new Map<string, SchemaLocation[]>();

  constructor(value: unknown) {
    const resource = { address: ROOT_ADDRESS, value, pointer: "", anchors: new Map() };
    this.root = { value, pointer: "", dialect: "mixed", resource };
  }

  /** Records the names that a schema gives itself, and returns its place as its own `$id` leaves it. */
  enter(outer: SchemaLocation, { $id = "", $anchor, $dynamicAnchor }: JsonObject): SchemaLocation {
    const [path, fragment] = splitFragment($id as string);
    let place = outer;
    if (path !== "") {
      const address = resolveAddress(path, outer.resource.address) ?? path;
      place = { ...outer, resource: { address, value: outer.value, pointer: outer.pointer, anchors: new Map() } };
      append(this.#resources, address, place);
    }
    for (const name of [fragment, $anchor, $dynamicAnchor]) {
      if (name) append(place.resource.anchors, name as string, place);
    }
    if ($dynamicAnchor) append(this.#dynamicAnchors, $dynamicAnchor as string, place);
    return place;
  }

  /** The place that a reference leads to, or why there is none. */
  resolve(reference: string, from: SchemaLocation, dynamic: boolean): SchemaLocation | string {
    const [path, encoded] = splitFragment(reference);
    const start =
      path === "" ? from : only(this.#resources.get(resolveAddress(path, from.resource.address) ?? path), OUTSIDE);
    if (typeof start === "string") return start;
    const fragment = unescapeUri(encoded);
    const missing = `leads nowhere: the schema has no ${JSON.stringify(reference)}`;
    if (fragment === "" || fragment.startsWith("/")) return follow(start, fragment) ?? missing;
    const place = only(start.resource.anchors.get(fragment), missing);
    const rivals = (dynamic && this.#dynamicAnchors.get(fragment)) || [];
    if (rivals.length > 1 && rivals.includes(place as SchemaLocation)) {
      return "is not supported when several schemas share its $dynamicAnchor; use $ref";
    }
    return place;
  }
}

function follow(start: SchemaLocation, pointer: string): SchemaLocation | undefined {
  let { value } = start.resource;
  for (const key of stepsOf(pointer)) {
    if (!(isObject(value) || Array.isArray(value)) || !Object.hasOwn(value, key)) return undefined;
    value = (value as JsonObject)[key];
  }
  return { ...start, value, pointer: start.resource.pointer + pointer };
}
