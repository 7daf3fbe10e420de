// Walks a caller's schema once: finds its issues, and builds the private form that ajv compiles.

import { messageOf, type ValidationIssue } from "../../base/errors.ts";
import { isObject, type JsonObject, pointerTo } from "../../base/json/value.ts";
import { dialectNamed, KEYWORDS } from "./dialect.ts";
import { beneath, beside, findCycle, linkTo, type Node, readPattern, type SchemaRules } from "./node.ts";
import { References, type SchemaLocation } from "./references.ts";
import { type Keywords, rulesOf } from "./rules.ts";

export interface Translation {
  issues: ValidationIssue[];
  root: Node;
  /** The parts that might be too large to compile. Any other is sure to. */
  large: SchemaRules[];
  recursive: boolean;
}

interface Link {
  keyword: "$ref" | "$dynamicRef";
  reference: string;
  from: SchemaLocation;
  /** Filled in once the whole document has been walked. */
  target: Node;
}

const MAX_ISSUES = 20;
/** Both count subschemas that ajv would compile in one piece. */
const WIDE = 40;
const LARGE = 150;
const NESTED = new Set([
  ...["allOf", "anyOf", "oneOf", "not", "if", "then", "else", "propertyNames", "additionalProperties"],
  ...["items", "prefixItems", "additionalItems", "contains", "unevaluatedItems", "unevaluatedProperties"],
]);
const NAMED = new Set(["properties", "patternProperties", "$defs", "definitions", "dependentSchemas", "dependencies"]);

class Translator {
  readonly #issues: ValidationIssue[] = [];
  readonly #nodes = new Map<string, Node>();
  readonly #links: Link[] = [];
  readonly #large: SchemaRules[] = [];
  readonly #references: References;
  /** Counts the subschemas walked, less those that are compiled apart. */
  #inline = 0;

  constructor(schema: unknown) {
    this.#references = new References(schema);
  }

  translate(): Translation {
    const root = this.#node(this.#references.root);
    const targets = this.#link();
    const loop = findCycle(targets, beside);
    if (loop) {
      const [pointer = ""] = [...this.#nodes].find(([, node]) => node === loop) ?? [];
      this.#refuse(pointer, "refers to itself without moving to a property or an item, so checking would never end");
    }
    const recursive = findCycle(targets, (rules) => [...beside(rules), ...beneath(rules)]) !== undefined;
    return { issues: this.#issues, root, large: this.#large, recursive };
  }

  #refuse(pointer: string, message: string): false {
    if (this.#issues.length < MAX_ISSUES) this.#issues.push({ pointer, message });
    return false;
  }

  #node(place: SchemaLocation): Node {
    const { value, pointer } = place;
    if (typeof value !== "boolean" && !isObject(value)) {
      return this.#refuse(pointer, "must be a schema: an object or a boolean");
    }
    const before = this.#inline++;
    const node = typeof value === "boolean" ? value : this.#rules(value, place);
    this.#nodes.set(pointer, node);
    if (typeof node === "boolean" || this.#inline - before <= LARGE) return node;
    this.#large.push(node);
    this.#inline = before + 1;
    return linkTo(() => node);
  }

  #rules(schema: JsonObject, outer: SchemaLocation): SchemaRules {
    const dialect = dialectNamed(schema.$schema) ?? outer.dialect;
    const keywords: JsonObject = {};
    for (const keyword of Object.keys(schema)) {
      const form = KEYWORDS[dialect].get(keyword);
      if (form?.fits(schema[keyword], schema)) keywords[keyword] = schema[keyword];
      else if (form) this.#refuse(`${outer.pointer}/${keyword}`, `must be ${form.expected}`);
    }
    const onlyRef = dialect === "draft7" && "$ref" in keywords;
    const place = this.#references.enter({ ...outer, dialect }, onlyRef && outer.pointer !== "" ? {} : keywords);

    const links: SchemaRules[] = [];
    let wide = false;
    for (const keyword in keywords) {
      const value = keywords[keyword];
      const before = this.#inline;
      if (NESTED.has(keyword)) keywords[keyword] = this.#nested(value, place, keyword);
      else if (NAMED.has(keyword)) keywords[keyword] = this.#named(value as JsonObject, place, keyword);
      else if (keyword === "pattern") this.#checkPattern(value as string, `${place.pointer}/pattern`);
      else if (keyword === "$ref" || keyword === "$dynamicRef") {
        const link: Link = { keyword, reference: value as string, from: place, target: false };
        this.#links.push(link);
        links.push(linkTo(() => link.target));
      }
      if (keyword === "dependencies" || keyword === "dependentRequired")
        this.#inline += Object.keys(value as JsonObject).length;
      const setApart = keyword === "properties" && this.#inline - before > WIDE;
      if (setApart || keyword === "$defs" || keyword === "definitions") this.#inline = before;
      wide ||= setApart;
    }
    return onlyRef
      ? rulesOf({ nullable: keywords.nullable }, links, false)
      : rulesOf(keywords as Keywords, links, wide);
  }

  #nested(value: unknown, place: SchemaLocation, keyword: string): Node | Node[] {
    const pointer = `${place.pointer}/${keyword}`;
    if (!Array.isArray(value)) return this.#node({ ...place, value, pointer });
    return value.map((item, index) => this.#node({ ...place, value: item, pointer: `${pointer}/${index}` }));
  }

  #named(map: JsonObject, place: SchemaLocation, keyword: string): JsonObject {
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
    for (const link of this.#links) {
      const { keyword, reference, from } = link;
      const place = this.#references.resolve(reference, from, keyword === "$dynamicRef");
      if (typeof place === "string") this.#refuse(`${from.pointer}/${keyword}`, place);
      else link.target = this.#nodes.get(place.pointer) ?? this.#node(place);
    }
    return this.#links.map(({ target }) => target);
  }
}

export function translate(schema: unknown): Translation {
  return new Translator(schema).translate();
}
