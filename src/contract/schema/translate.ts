// Walks a caller's schema once: finds its faults, and builds the private form that ajv compiles.

import { type Fault, messageOf } from "../../errors.ts";
import { isObject, type JsonObject, pointerTo } from "../../json/value.ts";
import { dialectNamed, KEYWORDS } from "./dialect.ts";
import { beneath, beside, findCycle, type Node, type Rules } from "./node.ts";
import { readPattern } from "./pattern.ts";
import { type Place, References } from "./references.ts";
import { type Keywords, rulesOf } from "./rules.ts";

/** The id under which ajv must know `{ definitions }`. */
export const DEFINITIONS_ID = "targets";

export interface Translation {
  faults: Fault[];
  root: Node;
  /** What the references lead to, by number. */
  definitions: Node[];
  subschemas: number;
  recursive: boolean;
}

interface Link {
  keyword: "$ref" | "$dynamicRef";
  reference: string;
  from: Place;
  /** Filled in once the whole document has been walked. */
  rules: Rules;
}

const MAX_FAULTS = 20;
const NESTED = new Set([
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "propertyNames", "additionalProperties"],
  ...["items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "unevaluatedProperties"],
]);
const NAMED = new Set(["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"]);

class Translator {
  readonly #faults: Fault[] = [];
  readonly #nodes = new Map<string, Node>();
  readonly #links: Link[] = [];
  readonly #references: References;

  constructor(schema: unknown) {
    this.#references = new References(schema);
  }

  translate(): Translation {
    const root = this.#node(this.#references.root);
    const definitions = this.#link();
    const loop = findCycle(definitions, beside);
    if (loop) {
      const [pointer = ""] = [...this.#nodes].find(([, node]) => node === loop) ?? [];
      this.#refuse(pointer, "refers to itself without moving to a property or an item, so checking would never end");
    }
    const recursive = findCycle(definitions, (rules) => [...beside(rules), ...beneath(rules)]) !== undefined;
    return { faults: this.#faults, root, definitions, subschemas: this.#nodes.size, recursive };
  }

  #refuse(pointer: string, message: string): false {
    if (this.#faults.length < MAX_FAULTS) this.#faults.push({ pointer, message });
    return false;
  }

  #node(place: Place): Node {
    const { value, pointer } = place;
    if (typeof value !== "boolean" && !isObject(value)) {
      return this.#refuse(pointer, "must be a schema: an object or a boolean");
    }
    const node = typeof value === "boolean" ? value : this.#rules(value, place);
    this.#nodes.set(pointer, node);
    return node;
  }

  #rules(schema: JsonObject, outer: Place): Rules {
    const dialect = dialectNamed(schema.$schema) ?? outer.dialect;
    const keywords: JsonObject = {};
    for (const keyword of Object.keys(schema)) {
      const form = KEYWORDS[dialect].get(keyword);
      if (form?.fits(schema[keyword], schema)) keywords[keyword] = schema[keyword];
      else if (form) this.#refuse(`${outer.pointer}/${keyword}`, `must be ${form.expected}`);
    }
    const onlyRef = dialect === "draft7" && "$ref" in keywords;
    const place = this.#references.enter({ ...outer, dialect }, onlyRef && outer.pointer !== "" ? {} : keywords);

    const links: Rules[] = [];
    for (const keyword in keywords) {
      const value = keywords[keyword];
      if (NESTED.has(keyword)) keywords[keyword] = this.#nested(value, place, keyword);
      else if (NAMED.has(keyword)) keywords[keyword] = this.#named(value as JsonObject, place, keyword);
      else if (keyword === "pattern") this.#checkPattern(value as string, `${place.pointer}/pattern`);
      else if (keyword === "$ref" || keyword === "$dynamicRef") {
        const rules: Rules = {};
        links.push(rules);
        this.#links.push({ keyword, reference: value as string, from: place, rules });
      }
    }
    return rulesOf((onlyRef ? { nullable: keywords.nullable } : keywords) as Keywords, links);
  }

  #nested(value: unknown, place: Place, keyword: string): Node | Node[] {
    const pointer = `${place.pointer}/${keyword}`;
    if (!Array.isArray(value)) return this.#node({ ...place, value, pointer });
    return value.map((item, index) => this.#node({ ...place, value: item, pointer: `${pointer}/${index}` }));
  }

  #named(map: JsonObject, place: Place, keyword: string): JsonObject {
    return Object.fromEntries(
      Object.entries(map).map(([name, value]) => {
        const pointer = `${place.pointer}/${keyword}${pointerTo(name)}`;
        if (keyword === "patternProperties") this.#checkPattern(name, pointer);
        return [
          name,
          keyword === "dependencies" && Array.isArray(value) ? value : this.#node({ ...place, value, pointer }),
        ];
      }),
    );
  }

  #checkPattern(source: string, pointer: string): void {
    try {
      // A pattern that is too large is refused only when it first runs.
      readPattern(source).test("");
    } catch (thrown) {
      this.#refuse(pointer, `must be a JavaScript regular expression (${messageOf(thrown).split(": ").at(-1)})`);
    }
  }

  /** A target under an unknown keyword is walked only now, and may add to the list being read. */
  #link(): Node[] {
    const numbers = new Map<Node, number>();
    for (const { keyword, reference, from, rules } of this.#links) {
      const place = this.#references.resolve(reference, from, keyword === "$dynamicRef");
      const target =
        typeof place === "string"
          ? this.#refuse(`${from.pointer}/${keyword}`, place)
          : (this.#nodes.get(place.pointer) ?? this.#node(place));
      if (!numbers.has(target)) numbers.set(target, numbers.size);
      rules.$ref = `${DEFINITIONS_ID}#/definitions/${numbers.get(target)}`;
      rules.target = () => target;
    }
    return [...numbers.keys()];
  }
}

export function translate(schema: unknown): Translation {
  return new Translator(schema).translate();
}
