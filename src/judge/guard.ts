// What the guard's rules are given: the values of a call that must be vouched for, and what its profile trusts.

import { LRUCache } from "lru-cache";
import { CountersignError } from "../base/errors.ts";
import { isObject, type JsonObject } from "../base/json/value.ts";
import type { Known } from "../base/settings/profiles.ts";
import { bindingsOf, type Governance } from "../contract/governance.ts";
import type { GuardInput, InputBinding, Source } from "../policy/input.ts";
import { linksIn, recipientsIn, spellingOf } from "./facts/links.ts";
import { eachValue } from "./facts/origins.ts";
import type { TracedValue, Trust, ValuesToTrace } from "./facts/sources.ts";

const MAX_VALUES = 1000;
/** Of the values that no rule reads, and that are traced only for whoever reads the receipt. */
const SHOWN = { values: 16, length: 200 };

export interface GuardSource {
  governance: Governance;
  /** The caller's and the operator's schema of the tool, as JSON text. */
  schemas: (string | undefined)[];
}

interface Properties {
  /** Of the arguments. Empty if the schema lists none. */
  top: Set<string>;
  /** At any depth. */
  all: Set<string>;
}

const COMBINERS = ["$ref", "allOf", "anyOf", "oneOf", "if", "dependentSchemas", "dependencies"];

function readProperties(text: string): Properties {
  const schema: unknown = JSON.parse(text);
  const all = new Set<string>();
  const nodes = [schema];
  for (const node of nodes) {
    if (typeof node !== "object" || node === null) continue;
    if (isObject(node) && isObject(node.properties)) for (const name of Object.keys(node.properties)) all.add(name);
    for (const child of Object.values(node)) nodes.push(child);
  }
  if (!isObject(schema) || COMBINERS.some((keyword) => keyword in schema)) return { top: all, all };
  return { top: new Set(isObject(schema.properties) ? Object.keys(schema.properties) : []), all };
}

const properties = new LRUCache<string, Properties>({
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_value, text) => text.length,
  memoMethod: readProperties,
});

const propertiesOf = ({ schemas }: GuardSource): Properties[] =>
  schemas.flatMap((text) => (text ? properties.memo(text) : []));

/** A read with no targets is allowed whatever its arguments are. */
export const tracesValues = (binding: InputBinding | null): boolean =>
  binding?.effect !== undefined && (binding.effect !== "read" || (binding.targets ?? []).length > 0);

export function guardInput(source: GuardSource, { targets = [] }: InputBinding): GuardInput {
  const { known, user_messages = "trusted" } = source.governance;
  const lists = propertiesOf(source).filter(({ top }) => top.size > 0);
  const unlisted_targets = targets.filter((name) => lists.length > 0 && !lists.some(({ top }) => top.has(name)));
  return { known_domains: known?.domains ?? [], user_messages, unlisted_targets };
}

/** Some decoders, such as Go's, take `TO` for `to`. */
export const folded = (name: string): string => name.toUpperCase().toLowerCase();

/** Those that the guard reads, and a few more. With `all`, every value, and it then throws `limit_exceeded`. */
export function valuesToTrace(source: GuardSource, args: JsonObject, targets: string[], all: boolean): ValuesToTrace {
  const values = new Map<string, TracedValue>();
  const schemas = propertiesOf(source);
  const targetNames = targets.map(folded);
  let shown = 0;
  for (const [argument, whole] of Object.entries(args)) {
    const add = (value: string, kind: Source["kind"], isNumber = false): void => {
      if (values.size > MAX_VALUES) return;
      const key = JSON.stringify([argument, value]);
      if (value === "" || (values.has(key) && kind === "other")) return;
      if (kind === "other" && !all && (value.length > SHOWN.length || shown++ >= SHOWN.values)) return;
      values.set(key, { argument, value, kind, isNumber });
      if (!all || values.size <= MAX_VALUES) return;
      throw new CountersignError("limit_exceeded", `The call has more than ${MAX_VALUES} values to trace.`);
    };
    const addLinks = (text: string): void => {
      for (const link of linksIn(text)) add(link, "link");
    };
    const addTarget = (text: string, value?: unknown): void => {
      for (const part of recipientsIn(text)) add(part, "target", typeof value === "number");
    };
    const addOther = (text: string, value: unknown): void => {
      if (typeof value === "string") addLinks(text);
      if (all || typeof value !== "boolean") add(text, "other", typeof value === "number");
    };
    // A key that no schema names is data, as in a map from accounts to amounts.
    const ifData = (visit: (key: string) => void) => (key: string) => {
      if (!schemas.some((schema) => schema.all.has(key))) visit(key);
    };
    if (targetNames.includes(folded(argument))) eachValue(whole, addTarget, ifData(addTarget));
    else {
      ifData(addLinks)(argument);
      eachValue(whole, addOther, ifData(addLinks));
    }
  }
  return { values: values.size > MAX_VALUES ? undefined : [...values.values()], guardOnly: !all };
}

const keyOf = (value: string): string => JSON.stringify(spellingOf(value));
const knownKeys = new WeakMap<Known, Set<string>>();

function isKnown(known: Known | undefined, value: string): boolean {
  if (!known?.values) return false;
  if (!knownKeys.has(known)) knownKeys.set(known, new Set(known.values.map(String).map(keyOf)));
  return knownKeys.get(known)?.has(keyOf(value)) === true;
}

export function trustOf(governance: Governance): Trust {
  const allSay = (tool: string, test: (binding: Governance["bindings"][string]) => boolean): boolean => {
    const bindings = bindingsOf(governance, tool);
    return bindings.length > 0 && bindings.every(test);
  };
  return {
    isTrusted: (tool) => allSay(tool, ({ trusted }) => trusted === true),
    isRead: (tool) => allSay(tool, ({ effect }) => effect === "read"),
    isKnown: (value) => isKnown(governance.known, value),
  };
}
