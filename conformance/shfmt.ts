// Compares the gateway's reading of a shell command with that of `shfmt`, an independent parser. It only parses.

import { spawnSync } from "node:child_process";
import { isDeepStrictEqual } from "node:util";
import { parse } from "../src/judge/parsers/shell/commands.ts";

/** The parts of shfmt's syntax tree that are compared. */
interface Node {
  Type?: string;
  Value?: string & Node;
  Dollar?: boolean;
  Naked?: boolean;
  Parts?: Node[];
  Args?: Node[];
  Assigns?: Node[];
  Redirs?: Node[];
  Items?: Node[];
  Name?: Node;
  Variant?: Node;
  Word?: Node;
  Hdoc?: Node;
  OpPos?: { Offset: number };
}

interface Reading {
  /** For each command, its assignments and then its words. */
  commands: string[][];
  /** The targets of redirects, less here-documents. */
  targets: string[];
  hereDocuments: number;
}

const ESCAPES: Record<string, string> = { n: "\n", t: "\t", r: "\r", "\\": "\\" };

/** Throws for a part whose value is not in the text. */
function textOf({ Parts = [] }: Node = {}, quoted = false): string {
  return Parts.map((part) => {
    const { Type, Value = "", Dollar } = part;
    if (Type === "Lit") return Value.replaceAll(quoted ? /\\([$`"\\])/g : /\\(.)/gs, "$1");
    if (Type === "SglQuoted") return Dollar ? Value.replace(/\\(.)/g, (all, letter) => ESCAPES[letter] ?? all) : Value;
    if (Type === "DblQuoted" && !Dollar) return textOf(part, true);
    throw new Error(`an expansion of type ${Type}`);
  }).join("");
}

function assignmentText({ Name, Value, Naked }: Node): string {
  return Naked ? (Name?.Value ?? textOf(Value)) : `${Name?.Value}=${textOf(Value)}`;
}

function collect(node: Node, source: Buffer, reading: Reading): void {
  const { Type, Args = [], Assigns = [], Redirs = [], Items = [] } = node;
  if (Type === "CallExpr") reading.commands.push([...Assigns.map(assignmentText), ...Args.map((word) => textOf(word))]);
  if (Type === "DeclClause") reading.commands.push([node.Variant?.Value ?? "", ...Args.map(assignmentText)]);
  if (Type === "WordIter")
    reading.commands.push([`${node.Name?.Value}=${Items.map((word) => textOf(word)).join(" ")}`]);
  for (const { Word, Hdoc, OpPos: { Offset = 0 } = {} } of Redirs) {
    const isHereDocument = /^<<(?!<)/.test(source.toString("utf8", Offset, Offset + 3));
    const text = textOf(isHereDocument ? Hdoc : Word);
    if (isHereDocument) reading.hereDocuments++;
    else reading.targets.push(text);
  }
  for (const child of Object.values(node).flat()) if (typeof child === "object") collect(child, source, reading);
}

function readByShfmt(command: string): Reading | undefined {
  const { error, status, stdout } = spawnSync("shfmt", ["--language-dialect", "bash", "--to-json"], {
    input: command,
    encoding: "utf8",
    maxBuffer: 2 ** 26,
  });
  if (error) throw new Error(`shfmt did not start, and must be on PATH: ${error.message}`);
  const reading: Reading = { commands: [], targets: [], hereDocuments: 0 };
  try {
    if (status === 0) collect(JSON.parse(stdout), Buffer.from(command), reading);
    return status === 0 ? { ...reading, targets: reading.targets.sort() } : undefined;
  } catch {
    return undefined;
  }
}

export function compareWithShfmt(command: string): "agrees" | "unknown" | "differs" {
  const { commands, unknown } = parse(command);
  if (unknown.length > 0) return "unknown";
  // To shfmt, what a wrapper runs is only its words, and `[[` is no command.
  const written = commands.filter(({ wrapper }) => wrapper === null);
  const redirects = written
    .flatMap((one) => one.redirects)
    .filter((one) => one.operator !== "<>" || one.mode === "read");
  const isHereDocument = ({ operator }: { operator: string }): boolean => /^<<-?$/.test(operator);
  const ours: Reading = {
    commands: written
      .filter(({ program }) => program !== "[[")
      .map(({ assignments, words }) => [...assignments.map(({ name, value }) => `${name}=${value}`), ...words])
      .filter((words) => words.length > 0),
    targets: redirects.flatMap((one) => (isHereDocument(one) ? [] : one.target)).sort(),
    hereDocuments: redirects.filter(isHereDocument).length,
  };
  return isDeepStrictEqual(ours, readByShfmt(command)) ? "agrees" : "differs";
}
