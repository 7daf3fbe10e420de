// A comparison or a call whose operands can never suit it gives the same answer for every call.

import { writeJson } from "../../base/json/value.ts";
import { PolicyInput } from "../../policy/input.ts";
import { listOf, nearest } from "../refusal.ts";
import { callOf, descendants, isTerm, type RegoTerm, stepsOf } from "../rego/ast.ts";
import { showPath } from "../rego/reads.ts";
import { calleeOf, type Use } from "../rego/uses.ts";
import { type AbstractValue, type Constant, isConstant, stepInto, typeOf, type Values } from "../rego/values.ts";
import type { BuiltinDeclaration, DeclaredType } from "./compiler.ts";
import { showConstant } from "./constants.ts";
import { type SchemaVariants, schemaAt, typesOf, UNDECLARED, valuesOf } from "./schema.ts";
import { type Toolset, withinArguments } from "./tools.ts";

interface Operand {
  possible: AbstractValue[];
  forms: SchemaVariants;
  /** Undefined when it may be of any type. */
  types: string[] | undefined;
  shown: string;
}

const ANY: SchemaVariants = [{}];
const COLLECTION = ["array", "set", "object"];
const NUMBERS = [["number"], ["number"], ["number"]];
/** The library answers for any operand, but never usefully for one of another type. */
const LIBRARY: Record<string, string[][]> = {
  ...Object.fromEntries(
    ["at_most", "at_least", "between", "exceeds", "falls_short"].map((name) => [`lib.${name}`, NUMBERS]),
  ),
  ...Object.fromEntries(
    ["host_in", "url_in", "email_in", "ip_in"].map((name) => [`lib.${name}`, [["string"], COLLECTION]]),
  ),
  "lib.path_within": [["string"], ["string"]],
};
const RESULTS: Record<string, string[]> = {
  "time.weekday": ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"],
  type_name: ["null", "boolean", "number", "string", ...COLLECTION],
};
const CASES: Record<string, (text: string) => string> = {
  lower: (text) => text.toLowerCase(),
  upper: (text) => text.toUpperCase(),
};

const ORIGINS: AbstractValue = { kind: "input", path: ["input", "origins", null], optional: false };
const TAKES_TIME = /^time\.(add_date|clock|date|diff|format|weekday)$/;
/** For each matcher: the position of its subject, and what only a pattern would have. */
const SUBJECTS: Record<string, [position: number, pattern: RegExp]> = {
  "regex.match": [1, /^\^|\$$|\(\?|\.[*+]|\\[bdsw.]|\w\|\w/],
  "glob.match": [2, /\*/],
};
/** In a regular expression, what has capitals that match no text: escapes, classes, flags and names of groups. */
const REGEX_SYNTAX = /\\[pPx]\{[^}]*\}|\\(?:[pP].|x..|.)|\[[^\]]*\]|\(\?(?:P?<\w+>|[A-Za-z-]*)/g;

const isNumeral = (value: unknown): boolean =>
  typeof value === "string" && /^-?[1-9][\d,]*(\.\d+)?$|^0(\.\d+)?$/.test(value);
const overlap = (a: string[] | undefined, b: string[] | undefined): boolean =>
  !a || !b || a.some((type) => b.includes(type));
const described = ({ shown, types = [] }: Operand): string => {
  const real = types.filter((type) => type !== "null");
  return `${shown} is of type ${[...new Set(real.length > 0 ? real : types)].join(" or ")}`;
};

function declaredTypes(declared: DeclaredType | undefined): string[] | undefined {
  if (declared?.type !== "any") return declared && [declared.type];
  return Array.isArray(declared.of) ? declared.of.map(({ type }) => type) : undefined;
}

function conversion(operands: Operand[]): string {
  const quoted = operands.flatMap(({ possible }) => possible.filter(isConstant)).map(({ value }) => value);
  if (quoted.some(isNumeral)) return "write the number without quotes or commas";
  if (quoted.includes("true") || quoted.includes("false")) return "write true or false without quotes";
  const has = (type: string): boolean => operands.some(({ types }) => types?.includes(type));
  if (has("array") || has("set")) return "test the members with `in` or `some`, or their number with `count`";
  return has("string") && has("number") ? "convert the text with to_number" : "use values of one type";
}

export class TypeCheck {
  readonly #values: Values;
  readonly #tools: Toolset;
  readonly #builtins: Map<string, BuiltinDeclaration>;

  constructor(values: Values, tools: Toolset, builtins: BuiltinDeclaration[]) {
    this.#values = values;
    this.#tools = tools;
    this.#builtins = new Map(builtins.map((builtin) => [builtin.name, builtin]));
  }

  issues(use: Use): string[] {
    if (use.shared) return [];
    if (isTerm(use.node) && use.node.type === "ref") return this.#lookup(use.node, use);
    const { name, operands: terms = [] } = calleeOf(use) ?? {};
    if (!name || name === "assign") return [];
    const operands = terms.map((term) => this.#operand(this.#values.of(term, use.scope), use));
    const [left, right] = operands;
    if (left && right) {
      if (/^(equal|eq|neq)$/.test(name)) return equality(left, right, name === "neq");
      if (/^[gl]te?$/.test(name)) return ordering(left, right);
      if (name === "internal.member_2") {
        const isOrigins = calleeOf({ ...use, node: terms[1] as RegoTerm })?.name === "lib.origins";
        return this.#membership(left, isOrigins ? this.#operand([ORIGINS], use) : right, use);
      }
    }
    const declared = LIBRARY[name] ?? this.#builtins.get(name)?.decl.args?.map(declaredTypes) ?? [];
    const shown = this.#builtins.get(name)?.infix ?? name;
    const wrong = operands.flatMap((operand, at) => {
      const wanted = declared[at];
      if (!wanted || overlap(operand.types, wanted) || onlyNull(operand)) return [];
      const fix = wanted.includes("array")
        ? "give it a list, or use the value as it is"
        : conversion([operand, { ...operand, types: wanted }]);
      return `${shown} takes ${wanted.join(" or ")} there, but ${described(operand)}; ${fix}`;
    });
    const timeUnit = TAKES_TIME.test(name) ? this.#milliseconds(terms, use) : [];
    return [...wrong, ...timeUnit, ...swapped(name, operands), ...neverMatches(name, operands)];
  }

  #milliseconds(terms: RegoTerm[], { scope }: Use): string[] {
    const times = terms.map((term) => (term.type === "array" ? ((term.value as RegoTerm[])[0] ?? term) : term));
    const isMilliseconds = (each: AbstractValue): boolean =>
      each.kind === "input" && showPath(each.path) === "input.time.unix_ms";
    return times.some((term) => this.#values.of(term, scope).some(isMilliseconds))
      ? ["time functions take nanoseconds, so input.time.unix_ms is a time in 1970; write time.now_ns()"]
      : [];
  }

  #operand(possible: AbstractValue[], use: Use): Operand {
    const forms = possible.flatMap((each) => this.#forms(each, use));
    const types = forms.map(typesOf);
    const main = possible.find((each) => !isConstant(each)) ?? possible[0];
    let shown = "the value";
    if (main?.kind === "input") shown = showPath(main.path);
    else if (main?.kind === "result") shown = `the result of ${main.builtin}`;
    else if (main?.kind === "constant") shown = showConstant(main);
    const known = types.length > 0 && types.every((each) => each !== undefined);
    return { possible, forms, types: known ? [...new Set(types.flat())] : undefined, shown };
  }

  #forms(possible: AbstractValue, use: Use): SchemaVariants {
    if (possible.kind === "unknown") return ANY;
    if (isConstant(possible)) return [{ type: typeOf(possible.value), const: possible.value }];
    if (possible.kind === "result") {
      const type = declaredTypes(this.#builtins.get(possible.builtin)?.decl.result);
      return [{ type, enum: RESULTS[possible.builtin] }];
    }
    const { path } = possible;
    const steps = withinArguments(path);
    const reached = steps ? this.#tools.reached(path, use) : [schemaAt(PolicyInput, path.slice(1))];
    // A tool that takes any argument must not hide the type that the others give this one.
    const forms = reached
      .filter(({ length, forms }) => length === (steps ?? path.slice(1)).length && !forms.includes(UNDECLARED))
      .flatMap((each) => each.forms);
    if (forms.length === 0) return ANY;
    return [
      ...forms,
      ...this.#tested(showPath(path), use).filter(
        (type) => !forms.some((form) => typesOf(form)?.includes(String(type.type))),
      ),
    ];
  }

  /** Callers supply the schemas, so a rule may well ask whether a value has a type that ours rules out. */
  #tested(place: string, { bodies }: Use): SchemaVariants {
    return bodies.flatMap(({ expressions, scope }) =>
      [...descendants(expressions)].flatMap((node) => {
        const { name = "", operands: [operand] = [] } = callOf(node) ?? {};
        if (!operand || !/^(is_[a-z]+|type_name)$/.test(name)) return [];
        const isPlace = (each: AbstractValue): boolean => each.kind === "input" && showPath(each.path) === place;
        if (!this.#values.of(operand, scope).some(isPlace)) return [];
        return name === "type_name" ? ANY : [{ type: name.slice("is_".length) }];
      }),
    );
  }

  #membership(member: Operand, collection: Operand, use: Use): string[] {
    if (!overlap(collection.types, COLLECTION) && !onlyNull(collection)) {
      return [`\`in\` needs a collection, but ${described(collection)}; use a list, \`==\` or contains(text, part)`];
    }
    const members = collection.possible.flatMap((each) => stepInto(each, null));
    return equality(member, this.#operand(members, use), false);
  }

  #lookup(reference: RegoTerm, use: Use): string[] {
    const steps = stepsOf(reference);
    return steps.flatMap((step, at) => {
      if (at === 0 || step.type === "string") return [];
      const list = this.#operand(this.#values.of({ type: "ref", value: steps.slice(0, at) }, use.scope), use);
      if (list.types?.join() !== "array") return [];
      const key = this.#operand(this.#values.of(step, use.scope), use);
      return overlap(key.types, ["number"])
        ? []
        : `${list.shown} is an array, but ${described(key)}; test membership with \`in\``;
    });
  }
}

/** Data may say null for a setting that is off. */
const onlyNull = ({ types }: Operand): boolean => types?.join() === "null";

const TEXT_TESTS: Record<string, (text: string, part: string) => boolean> = {
  contains: (text, part) => text.includes(part),
  startswith: (text, part) => text.startsWith(part),
  endswith: (text, part) => text.endsWith(part),
};

const isArgument = ({ possible }: Operand): boolean =>
  possible.some((each) => each.kind === "input" && withinArguments(each.path)?.length);

/** The operand's constants, if it can be nothing else. */
const constantsOf = ({ possible }: Operand): Constant[] => (possible.every(isConstant) ? possible : []);

/** A pattern or a limit that stands where the argument should, and the reverse. */
function swapped(name: string, operands: Operand[]): string[] {
  const [first, second] = operands;
  if (!first || !second) return [];
  if (/^lib\.(exceeds|falls_short|at_most|at_least)$/.test(name)) {
    return constantsOf(first).length > 0 && isArgument(second) ? [`${name} takes the value first, then the limit`] : [];
  }
  const [position, pattern] = SUBJECTS[name] ?? [];
  const subject = position === undefined ? undefined : operands[position];
  if (!subject || !isArgument(first)) return [];
  const misplaced = constantsOf(subject).find(({ value }) => typeof value === "string" && pattern?.test(value));
  return misplaced ? [`${name} takes the pattern first, but ${showConstant(misplaced)} is last; swap the two`] : [];
}

/** A test of text that no value of its subject can pass. */
function neverMatches(name: string, [left, right]: Operand[]): string[] {
  if (!left || !right) return [];
  if (name === "regex.match") {
    return constantsOf(left).flatMap((constant) => {
      const pattern = String(constant.value);
      const literal: Constant = { kind: "constant", value: pattern.replace(REGEX_SYNTAX, "") };
      if (/\(\?[a-zU]*i/.test(pattern) || wrongCase(right, { ...left, possible: [literal] }).length === 0) return [];
      return `${right.shown} never has the letters of ${showConstant(constant)}; start the pattern with (?i)`;
    });
  }
  const passes = TEXT_TESTS[name];
  if (!passes) return [];
  const [lists, parts] = [left.forms.map(valuesOf), constantsOf(right)];
  const allowed = lists.flat().filter((value) => typeof value === "string");
  const isClosed = isArgument(left) && allowed.length > 0 && lists.every((list) => list !== undefined);
  const canPass = parts.some(({ value }) => allowed.some((text) => passes(text, String(value))));
  if (!isClosed || parts.length === 0 || canPass) return wrongCase(left, right);
  return [`${name} never finds ${right.shown} in ${left.shown}, which is one of ${listOf(allowed.map(writeJson))}`];
}

function wrongCase(subject: Operand, other: Operand): string[] {
  const [only, ...others] = subject.possible;
  const change = only?.kind === "result" && others.length === 0 && CASES[only.builtin];
  if (!change) return [];
  return other.possible.filter(isConstant).flatMap((constant) => {
    const { value } = constant;
    if (typeof value !== "string" || change(value) === value) return [];
    return `${subject.shown} never has the letters of ${showConstant(constant)}; write ${JSON.stringify(change(value))}`;
  });
}

function ordering(left: Operand, right: Operand): string[] {
  if (onlyNull(left) || onlyNull(right)) return [];
  if (
    !overlap(
      left.types?.filter((type) => type !== "null"),
      right.types,
    )
  ) {
    return [`${described(left)} and ${described(right)}, so they have no order; ${conversion([left, right])}`];
  }
  const quoted = (subject: Operand, other: Operand): string[] => {
    // Text with a format or a pattern may be of one length, and then sorts as numbers do.
    if (!subject.types || subject.possible.some((each) => each.kind === "result") || subject.possible.every(isConstant))
      return [];
    if (subject.forms.some(({ format, pattern }) => format ?? pattern) || !/\.arguments\b/.test(subject.shown))
      return [];
    return other.possible
      .filter(isConstant)
      .filter(({ value }) => isNumeral(value) && other.possible.every(isConstant))
      .map(
        (text) =>
          `${showConstant(text)} is text, by whose order "1000" is less than "500"; compare numbers, with to_number if need be`,
      );
  };
  return [...quoted(left, right), ...quoted(right, left)];
}

/** Why `subject` is never this constant, and whether the constant looks like a slip for one that it can be. */
function mismatch(subject: Operand, constant: Constant): { message: string; slip: boolean } | undefined {
  const { value } = constant;
  const type = typeOf(value);
  if (!overlap(subject.types, [type])) {
    const fix = conversion([subject, { possible: [constant], forms: [], types: [type], shown: "" }]);
    return {
      message: `${described(subject)}, so it is never equal to ${showConstant(constant)}; ${fix}`,
      slip: isNumeral(value),
    };
  }
  const lists = subject.forms.filter((form) => overlap(typesOf(form), [type])).map(valuesOf);
  if (COLLECTION.includes(type) || !lists.every((list) => list !== undefined)) return undefined;
  const allowed = lists.flat();
  if (allowed.some((each) => (type === "number" ? Number(each) === Number(value) : each === value))) return undefined;
  const near = typeof value === "string" ? nearest(value, allowed.map(String)) : undefined;
  const fix = near ? `did you mean ${JSON.stringify(near)}?` : `use one of ${listOf(allowed.map(writeJson))}`;
  return { message: `${subject.shown} is never ${showConstant(constant)}; ${fix}`, slip: near !== undefined };
}

function equality(left: Operand, right: Operand, negated: boolean): string[] {
  const [subject, other] = left.possible.every(isConstant) ? [right, left] : [left, right];
  if (subject.possible.every(isConstant)) return [];
  if (!other.possible.every(isConstant)) {
    if (overlap(subject.types, other.types)) return [];
    return [`${described(subject)} and ${described(other)}, so they are never equal; ${conversion([subject, other])}`];
  }
  // Any value may be tested for being absent or empty.
  const constants = other.possible.filter(({ value }) => value !== null && !(negated && value === ""));
  const issues = constants.map((constant) => ({ constant, issue: mismatch(subject, constant) }));
  const everyOne = issues.every(({ issue }) => issue);
  // A list that is kept elsewhere may serve other arguments too, and `in {true, "true"}` is caution.
  const isMeant = (constant: Constant, slip: boolean): boolean =>
    constant.origin ? !slip : !overlap(subject.types, [typeOf(constant.value)]);
  return [
    ...issues.flatMap(({ constant, issue }) =>
      issue && (everyOne || !isMeant(constant, issue.slip)) ? issue.message : [],
    ),
    ...wrongCase(subject, other),
  ];
}
