// Gathers the numbers and strings of a policy, since its mistakes lie at and beside them.

import { ExactNumber, isObject } from "../../base/json/value.ts";
import type { Literals } from "../../testing/arbitraries/scalars.ts";
import type { Hints } from "../../testing/arbitraries/values.ts";
import { type PolicySources, readSources } from "../stage.ts";
import type { TestCase } from "../test/cases.ts";

const TOKEN = /#.*|"(?:\\.|[^"\\\n])*"|`[^`]*`|[A-Za-z_]\w*|-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?|\*/g;
const STATEMENT = /(?:#.*|"(?:\\.|[^"\\\n])*"|`[^`]*`|[^;\n])+/g;
const LOCAL = /^\s+(\w+)\s*:=/;
const ARGUMENT = /\barg(?:ument)?s?(?:\.(\w+)|[[(,]\s*"([\w-]+)")/g;
/** The head of a rule that gives a reason. Its text is for people, and no argument is compared with it. */
const REASON = /^(?:block|ask|act|violation) contains (?:"(?:\\.|[^"\\])*"|\{[^}]*\})/gm;

type Literal = number | string;

/** So many numbers at most are multiplied with each other. */
const MAX_FACTORS = 6;

function literalsIn(value: unknown): Literal[] {
  if (typeof value === "string" || typeof value === "number") return [value];
  if (value instanceof ExactNumber) return [value.valueOf()];
  if (Array.isArray(value)) return value.flatMap(literalsIn);
  return isObject(value) ? Object.entries(value).flatMap(([key, member]) => [key, ...literalsIn(member)]) : [];
}

function sorted(literals: Iterable<Literal>): Literals {
  const all = [...new Set(literals)];
  return {
    numbers: all.filter((each) => typeof each === "number").filter(Number.isFinite),
    strings: all.filter((each) => typeof each === "string"),
  };
}

/** Names and the literals written beside them. */
class Neighbours {
  readonly all: Literal[] = [];
  readonly #byName = new Map<string, { literals: Set<Literal>; names: Set<string> }>();
  /** The statements that multiply. */
  readonly #products: { names: string[]; literals: Literal[] }[] = [];

  add(names: string[], literals: Literal[]): void {
    if (names.includes("*")) this.#products.push({ names, literals });
    for (const literal of literals) this.all.push(literal);
    for (const name of names) {
      const known = this.#byName.get(name) ?? { literals: new Set(), names: new Set() };
      for (const literal of literals) known.literals.add(literal);
      for (const other of names) known.names.add(other);
      this.#byName.set(name, known);
    }
  }

  addRego(text: string): void {
    // A local variable stands for the tokens of its value, until its rule ends.
    const locals = new Map<string, string[]>();
    for (const [statement] of text.replace(REASON, "").replace(ARGUMENT, " $1$2 (").matchAll(STATEMENT)) {
      const [head = "", local] = LOCAL.exec(statement) ?? [];
      const written = statement.slice(head.length).match(TOKEN) ?? [];
      const tokens = [...new Set(written.flatMap((token) => (token[0] === "#" ? [] : (locals.get(token) ?? token))))];
      if (local) locals.set(local, tokens);
      else if (statement[0] === "}") locals.clear();
      const isName = (token: string): boolean => /^[A-Za-z_*]/.test(token);
      this.add(tokens.filter(isName), tokens.filter((token) => !isName(token)).map(literalOf));
    }
  }

  addValue(value: unknown): void {
    if (Array.isArray(value)) for (const item of value) this.addValue(item);
    if (!isObject(value)) return;
    for (const [key, member] of Object.entries(value)) {
      this.add([key], literalsIn(member));
      this.addValue(member);
    }
  }

  /** On a line with the name, or under another name on such a line, as in `amount > data.limit`. */
  near(name: string): Literals {
    const beside = this.#byName.get(name)?.names ?? new Set();
    const under = (names: Iterable<string>): Literal[] =>
      [...names].flatMap((other) => (other === name || COMMON.has(other) ? [] : this.#literalsOf(other)));
    const products = this.#products.flatMap(({ names, literals }) => {
      const factors = names.includes(name) ? sorted([...literals, ...under(names)]).numbers.slice(0, MAX_FACTORS) : [];
      return factors.flatMap((first, at) => factors.slice(at + 1).map((second) => first * second));
    });
    return { ...sorted([...this.#literalsOf(name), ...under(beside), ...products]), counted: beside.has("count") };
  }

  #literalsOf(name: string): Literal[] {
    return [...(this.#byName.get(name)?.literals ?? [])];
  }
}

function literalOf(token: string): Literal {
  if (/^[-\d]/.test(token)) return Number(token);
  try {
    return token[0] === '"' ? JSON.parse(token) : token.slice(1, -1);
  } catch {
    return token.slice(1, -1);
  }
}

const COMMON = new Set(
  "input data call arguments argument args name lib if in not some every contains count *".split(" "),
);

function propertiesIn(schema: unknown): string[] {
  if (typeof schema !== "object" || schema === null) return [];
  const own = isObject(schema) && isObject(schema.properties) ? Object.keys(schema.properties) : [];
  return [...own, ...Object.values(schema).flatMap(propertiesIn)];
}

/** Gives the hints for a tool's schema. `examples` are arguments that the team wrote. */
function hintsOf({ modules, data }: PolicySources, examples: unknown[]): (schema: unknown) => Hints {
  const neighbours = new Neighbours();
  const texts = modules.filter(({ shipped }) => !shipped).map(({ text }) => text);
  for (const text of texts) neighbours.addRego(text);
  neighbours.addValue([data, examples]);
  const all = sorted([...neighbours.all, ...Object.keys(data)]);
  const read = texts.flatMap((text) =>
    [...text.matchAll(ARGUMENT)].map(([, dotted, quoted]) => String(dotted ?? quoted)),
  );
  return (schema) => {
    const names = new Set([...propertiesIn(schema), ...read]);
    return { ...all, properties: new Map([...names].map((name) => [name, neighbours.near(name)])) };
  };
}

/** The same for a folder: from its rules, invariants, data and cases. */
export function folderHints(dir: string, cases: TestCase[]): (schema: unknown) => Hints {
  const examples = cases.map(({ call }) => call.arguments);
  return hintsOf(readSources(dir, { include: ["invariants"] }), examples);
}
