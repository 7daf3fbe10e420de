// A rule that names a tool or an argument that does not exist never fires.

import { isObject, type JsonObject } from "../../base/json/value.ts";
import { listOf, nearest } from "../refusal.ts";
import type { Path } from "../rego/ast.ts";
import { callOf, type Expression, isTerm, type RegoTerm, stepsOf } from "../rego/ast.ts";
import { showPath } from "../rego/reads.ts";
import { Scope } from "../rego/scope.ts";
import type { RuleBody, Use } from "../rego/uses.ts";
import { type AbstractValue, type Constant, isConstant, stepInto, type Values } from "../rego/values.ts";
import type { ToolDefinition } from "../tools.ts";
import { isFiltered, showConstant } from "./constants.ts";
import { fieldsOf, type SchemaLookup, schemaAt, typesOf } from "./schema.ts";

/** Undefined stands for every tool. */
type Names = string[] | undefined;

interface NameTest {
  /** Whether the call being judged, and not another of the conversation, must have one of these very names. */
  own: boolean;
  term: RegoTerm;
  names: AbstractValue[];
  /** The names are the keys of an object, which may have others, such as `default`. */
  keys: boolean;
  /** The name goes through `lower` first. */
  lowered: boolean;
}

const CALL = /^input\.(call|(history|other_calls)\[_\])$/;
const MAX_DEPTH = 8;
/** Shorter words, such as `get_` and `set_`, are one letter apart without being slips. */
const MIN_PART_LENGTH = 6;

/** The steps within a call's arguments, if the path leads there. */
export function withinArguments(path: Path): Path | undefined {
  const at = path.indexOf("arguments");
  return at > 0 && CALL.test(showPath(path.slice(0, at))) ? path.slice(at + 1) : undefined;
}

function schemaOf({ parameters = {} }: ToolDefinition): JsonObject {
  const takesNothing = isObject(parameters.properties) && fieldsOf(parameters).length === 0;
  return takesNothing ? { additionalProperties: false, ...parameters } : parameters;
}

function keysOf(table: AbstractValue): AbstractValue[] {
  if (!isConstant(table) || table.value instanceof Set) return stepInto(table, null);
  return isObject(table.value) ? Object.keys(table.value).map((value) => ({ ...table, value })) : [{ kind: "unknown" }];
}

/** Reads `"key" in object.keys(object)` as `object["key"]`. */
function asLookup(use: Use): Use {
  const { name, operands: [key, keys] = [] } = callOf(use.node) ?? {};
  const { name: inner, operands: [object] = [] } = callOf(keys) ?? {};
  if (name !== "internal.member_2" || inner !== "object.keys" || key?.type !== "string" || !object) return use;
  return { ...use, node: { type: "ref", value: [object, key] } };
}

export class Toolset {
  readonly #tools: ToolDefinition[];
  readonly #values: Values;
  readonly #limits = new WeakMap<RuleBody, Names>();

  constructor(tools: ToolDefinition[], values: Values) {
    this.#tools = tools;
    this.#values = values;
  }

  /** For each tool that the path can be about, how far its schema has that path. */
  reached(path: Path, { bodies }: Pick<Use, "bodies">): (SchemaLookup & { tool: string })[] {
    const limits = path[1] === "call" ? bodies.map((body) => this.limitOf(body)) : [];
    // A tool with no schema takes any argument, but only a rule that names the tool is likely to mean it.
    const isNamed = limits.some((names) => names !== undefined);
    return this.#tools
      .filter(({ parameters }) => parameters || isNamed)
      .filter(({ name }) => limits.every((names) => names?.includes(name) ?? true))
      .map((tool) => ({ tool: tool.name, ...schemaAt(schemaOf(tool), withinArguments(path) ?? []) }));
  }

  issues(use: Use): string[] {
    return [
      ...this.#twoNames(use),
      ...(this.#tools.length > 0
        ? [...this.#unknownTools(use), ...this.#misspeltPart(use), ...this.#unknownArguments(asLookup(use))]
        : []),
    ];
  }

  #nameTest(node: unknown, scope: Scope): NameTest | undefined {
    const test = (
      written: RegoTerm | undefined,
      term: RegoTerm | undefined,
      read: (each: AbstractValue) => AbstractValue[],
    ) => {
      const lowered = callOf(written)?.name === "lower";
      const subject = lowered ? callOf(written)?.operands[0] : written;
      const [place, ...others] =
        subject && term ? this.#values.of(subject, scope).filter((each) => !isConstant(each)) : [];
      if (!term || place?.kind !== "input" || others.length > 0 || place.path.at(-1) !== "name") return undefined;
      if (!CALL.test(showPath(place.path.slice(0, -1)))) return undefined;
      const found = this.#values.of(term, scope);
      const keys = read === keysOf && !found.some((each) => isConstant(each) && each.value instanceof Set);
      return { own: place.path[1] === "call" && !lowered, term, names: found.flatMap(read), keys, lowered };
    };
    if (isTerm(node) && node.type === "ref") {
      const steps = stepsOf(node);
      const tableBefore = (at: number): RegoTerm => ({ type: "ref", value: steps.slice(0, at) });
      return steps.map((step, at) => (at > 0 ? test(step, tableBefore(at), keysOf) : undefined)).find(Boolean);
    }
    const { name = "", operands: [left, right] = [] } = callOf(node) ?? {};
    if (name === "internal.member_2") return test(left, right, (each) => stepInto(each, null));
    if (name === "object.get") return test(right, left, keysOf);
    if (!["equal", "eq", "neq"].includes(name)) return undefined;
    return test(left, right, (each) => [each]) ?? test(right, left, (each) => [each]);
  }

  /** The tools for which all of the conditions can hold. */
  limitOf(body: RuleBody): Names {
    if (!this.#limits.has(body)) this.#limits.set(body, this.#required(body, 0));
    return this.#limits.get(body);
  }

  #required({ expressions, scope }: RuleBody, depth: number): Names {
    const limits = expressions
      .map((each) => this.#requiredBy(each, scope, depth))
      .filter((names) => names !== undefined);
    return limits[0]?.filter((name) => limits.every((names) => names.includes(name)));
  }

  #requiredBy(expression: Expression, scope: Scope, depth: number): Names {
    const call = callOf(expression);
    if (expression.negated || depth > MAX_DEPTH || call?.name === "neq" || call?.name === "object.get")
      return undefined;
    const test = this.#nameTest(call ? expression : expression.terms, scope);
    if (test)
      return test.own && test.names.every(isConstant) ? test.names.map(({ value }) => String(value)) : undefined;
    const helper = call?.operator ?? expression.terms;
    const limits = (isTerm(helper) ? scope.definitionsOf(helper) : [])
      .filter(({ rule }) => !(rule.default && rule.head.value?.value === false))
      .map((definition) => {
        const { head, body, else: otherwise } = definition.rule;
        if (otherwise || !head.value || head.ref.length > 1) return undefined;
        const inner = new Scope(scope.policy, definition, scope.bound(call?.operands ?? []));
        return this.#required({ expressions: body, scope: inner }, depth + 1);
      });
    return limits.length > 0 && limits.every((names) => names !== undefined) ? limits.flat() : undefined;
  }

  #twoNames({ node, scope, bodies }: Use): string[] {
    const nameIn = (expression: Expression): unknown => {
      if (expression.negated || callOf(expression)?.name !== "equal") return undefined;
      const test = this.#nameTest(expression, scope);
      return test?.own && test.term.type === "string" ? test.term.value : undefined;
    };
    const name = "terms" in node ? nameIn(node) : undefined;
    const first = name && bodies.at(-1)?.expressions.map(nameIn).find(Boolean);
    if (first === name || !first) return [];
    const [a, b] = [JSON.stringify(first), JSON.stringify(name)];
    return [`no call is named both ${a} and ${b}; write \`input.call.name in {${a}, ${b}}\``];
  }

  #unknownTools(use: Use): string[] {
    const test = this.#nameTest(use.node, use.scope);
    if (!test) return [];
    const known = this.#tools.map(({ name }) => (test.lowered ? name.toLowerCase() : name));
    const named = test.names
      .filter(isConstant)
      .filter(({ value }) => typeof value === "string" && !/^\*?$/.test(value));
    const unknown = named.filter(({ value }) => !known.includes(String(value)));
    const mayBeOther = unknown.length < named.length && (test.keys || isFiltered(test.term, use));
    return unknown.flatMap((constant: Constant) => {
      const near = nearest(String(constant.value), known);
      if (!near && mayBeOther) return [];
      const fix = near ? `did you mean ${JSON.stringify(near)}?` : `use one of ${listOf(known)}, or define it`;
      return `no tool is named ${showConstant(constant)}; ${fix}`;
    });
  }

  /** A prefix that no tool has may be meant for tools to come, so only one that is nearly a tool's is refused. */
  #misspeltPart({ node, scope }: Use): string[] {
    const { name = "", operands: [subject, term] = [] } = callOf(node) ?? {};
    if (!/^(startswith|endswith)$/.test(name) || !subject || !term) return [];
    const [place, ...others] = this.#values.of(subject, scope);
    if (place?.kind !== "input" || others.length > 0 || showPath(place.path) !== "input.call.name") return [];
    const cut = (text: string, length: number): string =>
      name === "startswith" ? text.slice(0, length) : text.slice(-length);
    return this.#values.of(term, scope).flatMap((part) => {
      if (!isConstant(part) || typeof part.value !== "string" || part.value.length < MIN_PART_LENGTH) return [];
      const { length } = part.value;
      const parts = [length, length + 1].flatMap((size) => this.#tools.map((tool) => cut(tool.name, size)));
      const near = parts.includes(part.value) ? undefined : nearest(part.value, parts);
      return near ? `${name} finds ${showConstant(part)} in no tool's name; did you mean ${JSON.stringify(near)}?` : [];
    });
  }

  #unknownArguments(use: Use): string[] {
    const { node, scope } = use;
    if (!isTerm(node)) return [];
    const found = this.#values.of(node, scope).filter((each) => !isConstant(each));
    // A helper with a default may serve tools that lack the argument.
    const helpers = scope.definitionsOf(callOf(node)?.operator ?? node).filter(({ module }) => !module.shipped);
    const issues = found.map((each) => {
      if (each.kind !== "input" || !withinArguments(each.path)?.length) return undefined;
      const general =
        use.shared || (each.optional && (helpers.length > 0 || node.type === "var" || scope !== use.bodies[0]?.scope));
      return this.#absence(each.path, general ? { bodies: [] } : use);
    });
    const everyOne = issues.every(Boolean);
    return issues.flatMap((issue) => (issue && (everyOne || issue.misspelt) ? issue.message : []));
  }

  #absence(path: Path, use: Pick<Use, "bodies">): { message: string; misspelt: boolean } | undefined {
    const steps = withinArguments(path) ?? [];
    const all = this.reached(path, use);
    const lacking = all.filter(({ length }) => length < steps.length);
    if (lacking.length === 0) return undefined;
    const length = Math.max(...lacking.map((each) => each.length));
    const furthest = lacking.filter((each) => each.length === length);
    const forms = furthest.flatMap((each) => each.forms);
    const fields = forms.flatMap(fieldsOf);
    const key = steps[length] ?? "";
    const upTo = (count: number): Path => path.slice(0, path.length - steps.length + count);
    const declared = this.reached(upTo(length), { bodies: [] }).some((each) =>
      each.forms.flatMap(fieldsOf).includes(key),
    );
    const near = nearest(key, fields);
    const misspelt = near !== undefined && !declared;
    // One tool that takes any argument must not hide a slip in the names of the others.
    if (lacking.length < all.length && !misspelt) return undefined;

    const parent = showPath(upTo(length));
    const types = forms.flatMap((form) => typesOf(form) ?? "object");
    const cause = `${showPath(upTo(length + 1))} is not in the schema of ${listOf(furthest.map(({ tool }) => tool))}`;
    let fix = `${parent} has ${listOf(fields) || "no fields"}; use one, or add this one to the schema`;
    if (near) fix = `did you mean ${showPath([...upTo(length), near])}?`;
    else if (types.includes("array")) fix = `${parent} is an array, so write \`some item in ${parent}\``;
    else if (!types.includes("object")) fix = `${parent} is of type ${listOf(types)}, so use it as a whole`;
    return { message: `${cause}; ${fix}`, misspelt };
  }
}
