// How a policy names the arguments to parse, and what its rules are given for each.

import { type Static, Type } from "@sinclair/typebox";
import { describeIssues } from "../base/errors.ts";
import { Closed, MapOf, Nullable, OneOf, shapeReader } from "../base/json/shape.ts";
import type { JsonObject } from "../base/json/value.ts";

const text = Type.String();
const indexes = (description: string) => Type.Array(Type.Integer(), { description });

/** Every parser's result has this. */
const unknown = Type.Array(text, {
  description: "What did not parse, or is known only at run time. With any entry, the call is never ACT.",
});

export const PatchedFile = Closed({
  action: OneOf(["add", "change", "move", "delete"]),
  path: text,
  to: Nullable(text, { description: "Where a moved file goes." }),
});
export type PatchedFile = Static<typeof PatchedFile>;

export const ParsedPatch = Closed({ files: Type.Array(PatchedFile), unknown });
export type ParsedPatch = Static<typeof ParsedPatch>;

export const ShellRedirect = Closed({
  operator: text,
  mode: OneOf(["read", "write", "duplicate", "text"]),
  target: Type.String({ description: "A file, a descriptor, or the text of a here-document or here-string." }),
});
export type ShellRedirect = Static<typeof ShellRedirect>;

export const ShellCommand = Closed({
  program: Type.String({ description: "The first word, less its folder. Empty when there are no words." }),
  words: Type.Array(text, { description: "Without their quotes. What is known only at run time stays as written." }),
  globs: indexes("The words that the shell expands to file names."),
  assignments: Type.Array(Closed({ name: text, value: text })),
  redirects: Type.Array(ShellRedirect),
  folders: Type.Array(Nullable(text), {
    description: "Each folder that it may run in: absolute, or relative to where the text starts. Null is unknown.",
  }),
  piped_from: indexes("The commands whose output can reach it, through pipes or substitutions."),
  wraps: Nullable(Type.Integer(), { description: "In a wrapper such as `env`, the word where what it runs begins." }),
  wrapper: Nullable(Type.Integer(), { description: "The command that runs this one." }),
  patch: Nullable(Type.Array(PatchedFile), { description: "The files of a patch that it is given as text." }),
});
export type ShellCommand = Static<typeof ShellCommand>;

export const ParsedShell = Closed({ commands: Type.Array(ShellCommand), unknown });
export type ParsedShell = Static<typeof ParsedShell>;

export const SqlTable = Closed({ schema: Nullable(text), name: text });
export type SqlTable = Static<typeof SqlTable>;

export const SqlStatement = Closed({
  kind: OneOf([
    "select",
    "insert",
    "update",
    "delete",
    "merge",
    "explain",
    "copy",
    "transaction",
    "show",
    "set",
    "ddl",
    "other",
  ]),
  where: Type.Boolean({ description: "Whether it has a WHERE of its own." }),
  locks: Type.Boolean({ description: "Whether it is a LOCK, or has FOR UPDATE or the like." }),
  reads: Type.Array(SqlTable),
  writes: Type.Array(SqlTable),
  functions: Type.Array(text, { description: "With the schema, if one other than `pg_catalog` is written." }),
});
export type SqlStatement = Static<typeof SqlStatement>;

export const ParsedSql = Closed({ statements: Type.Array(SqlStatement), unknown });
export type ParsedSql = Static<typeof ParsedSql>;

export const FoundSecret = Closed({
  kind: text,
  pointer: Type.String({ description: "The JSON pointer, within the argument, of the value that has it." }),
  start: Type.Integer({ description: "In characters. Both this and `end` are 0 for a secret in a name." }),
  end: Type.Integer(),
});
export type FoundSecret = Static<typeof FoundSecret>;

export const ParsedSecrets = Closed({ found: Type.Array(FoundSecret), unknown });
export type ParsedSecrets = Static<typeof ParsedSecrets>;

const RESULTS = {
  shell: ParsedShell,
  patch: ParsedPatch,
  sql: ParsedSql,
  secrets: ParsedSecrets,
};

export type ParserName = keyof typeof RESULTS;
export type ParserResult<Name extends ParserName = ParserName> = Static<(typeof RESULTS)[Name]>;
export const PARSER_NAMES = Object.keys(RESULTS) as ParserName[];

export type Parsed = { [Name in ParserName]?: Record<string, ParserResult<Name>> };
export const Parsed = Type.Unsafe<Parsed>(
  Closed(Object.fromEntries(PARSER_NAMES.map((name) => [name, Type.Optional(MapOf(RESULTS[name]))])), {
    description: "The arguments that `data.parsers` names, by parser and then by argument.",
  }),
);

const argumentsByTool = MapOf(Type.Array(Type.String({ minLength: 1 }), { expected: "a list of argument names" }));

/** The value of `data.parsers`: for each parser, the arguments of each tool. */
export type ParserBindings = { [Name in ParserName]?: Record<string, string[]> };
const ParserBindings = Type.Unsafe<ParserBindings>(
  Closed(Object.fromEntries(PARSER_NAMES.map((name) => [name, Type.Optional(argumentsByTool)]))),
);

const declarations = shapeReader(Closed({ parsers: ParserBindings }));

/** From a bundle's data. A string says what is wrong with them. */
export function readParserBindings({ parsers }: JsonObject): ParserBindings | string {
  if (parsers === undefined) return {};
  const checked = declarations.check({ parsers });
  return checked.ok
    ? checked.value.parsers
    : `data.parsers must list, for each parser, the arguments of each tool: ${describeIssues(checked.issues)}`;
}
