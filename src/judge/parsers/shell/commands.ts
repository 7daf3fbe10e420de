// Lists every simple command of a bash script or an argument vector, however it is nested or wrapped. Nothing is run.

import type * as Bash from "unbash";
import { forEachChild, parse as parseBash } from "unbash";
import type { ParsedShell, ShellCommand, ShellRedirect } from "../../../policy/parsed.ts";
import { parse as parsePatch } from "../patch.ts";
import { either, type Folders, type FoldersAfter, foldersAfter, stayIn, UNKNOWN_FOLDER, union } from "./folders.ts";
import { plainWord, readHereDocument, readWord, type ShellWord } from "./words.ts";
import { programOf, type Wrapped, wrappedBy } from "./wrappers.ts";

const MAX_COMMANDS = 256;
const MAX_WRAPPERS = 8;
const MAX_UNKNOWN = 10;
const SHOWN_LENGTH = 60;

/** Shells, terminals and this parser may each read these in their own way. */
const CONTROL_CHARACTER = /[^\P{Cc}\t\n]/u;
/** The parser passes over an unfinished function, as in `ls (a`, with no error. */
const PARENTHESIS = /(?:[ \t]|\\\n)*\(/y;
const FILE_TEST = /^-[defhrswxL]$/;
const APPLIES_PATCH = /^(?:apply_?patch|patch|git apply)(?: |$)/;

/** What these run depends on values that exist only at run time. */
const RUN_TIME_SYNTAX: Partial<Record<Bash.SyntaxNode["type"], string>> = {
  ArithmeticCommand: "arithmetic",
  ArithmeticFor: "an arithmetic loop",
  Coproc: "a coprocess",
  Function: "a function",
  Select: "a select loop",
  TestCommand: "a [[ ]] test",
  While: "a while or until loop",
};

interface Context {
  /** The script that is being read. */
  source: string;
  folders: Folders;
  pipedFrom: number[];
  wrapper: number | null;
  /** How many wrappers are around it. */
  depth: number;
}

interface SimpleCommand {
  words?: ShellWord[];
  assignments?: ShellCommand["assignments"];
  redirects?: ShellRedirect[];
  /** The text of a here-document or here-string, if that is its only input. */
  stdin?: string | undefined;
}

const shown = (text: string): string =>
  JSON.stringify(text.length > SHOWN_LENGTH ? `${text.slice(0, SHOWN_LENGTH).toWellFormed()}…` : text);

function assignmentOf(word: string): ShellCommand["assignments"][number] {
  const equals = word.indexOf("=");
  return { name: word.slice(0, equals), value: word.slice(equals + 1) };
}

function modesOf({ operator, target }: Bash.Redirect): ShellRedirect["mode"][] {
  if (operator.endsWith("&") && /^(?:\d+-?|-)$/.test(target?.value ?? "")) return ["duplicate"];
  if (operator === "<>") return ["read", "write"];
  return [operator.startsWith("<") ? "read" : "write"];
}

class CommandCollector {
  readonly commands: ShellCommand[] = [];
  readonly unknown = new Set<string>();

  script(source: string, context: Context): FoldersAfter {
    if (CONTROL_CHARACTER.test(source)) this.#mark("the command has a control character");
    return this.#visit(parseBash(source), { ...context, source });
  }

  simple({ words = [], assignments = [], redirects = [], stdin }: SimpleCommand, context: Context): FoldersAfter {
    if (this.commands.length >= MAX_COMMANDS || context.depth > MAX_WRAPPERS) {
      this.#mark(`there are over ${MAX_COMMANDS} commands, or over ${MAX_WRAPPERS} wrappers around one`);
      return stayIn(UNKNOWN_FOLDER);
    }
    const texts = words.map(({ text }) => text);
    const wrapped = wrappedBy(texts);
    const program = programOf(texts);
    const command: ShellCommand = {
      program,
      words: texts,
      globs: words.flatMap(({ glob }, index) => (glob ? index : [])),
      assignments,
      redirects,
      // A command after `exit` has no folder, and a rule about every folder must not hold for free.
      folders: context.folders.length > 0 ? context.folders : UNKNOWN_FOLDER,
      piped_from: context.pipedFrom,
      wraps: program === "find" ? null : (wrapped[0]?.start ?? null),
      wrapper: context.wrapper,
      patch: this.#patchOf(program, texts, stdin),
    };
    const index = this.commands.push(command) - 1;
    if (command.folders.includes(null)) this.#mark("the folder that a command runs in is known only at run time");
    if (command.globs.some((at) => at <= (command.wraps ?? 0))) this.#mark("a glob decides which program runs");
    if (wrapped.length === 0) return foldersAfter(words, context.folders, redirects.length > 0);

    const inner = { ...context, wrapper: index, depth: context.depth + 1 };
    const moved = wrapped.map((one) => this.#unwrap(one, words, stdin, inner));
    return stayIn(union(context.folders, ...moved.filter((_, at) => wrapped[at]?.sameShell).map(either)));
  }

  #unwrap(wrapped: Wrapped, all: ShellWord[], stdin: string | undefined, outer: Context): FoldersAfter {
    if (wrapped.unknown) this.#mark(wrapped.unknown);
    const context = wrapped.elsewhere ? { ...outer, folders: UNKNOWN_FOLDER } : outer;
    const words = all.slice(wrapped.start, wrapped.end);
    if (wrapped.kind === "command") {
      const assignments = (wrapped.assignments ?? []).map((at) => assignmentOf(all[at]?.text ?? ""));
      return this.simple({ words, assignments, stdin }, context);
    }
    if (words.some(({ glob }) => glob)) this.#mark("a glob decides which program runs");
    return this.script(words.length > 0 ? words.map(({ text }) => text).join(" ") : (stdin ?? ""), context);
  }

  #patchOf(program: string, [, first, ...rest]: string[], stdin: string | undefined): ShellCommand["patch"] {
    if (!APPLIES_PATCH.test(first === "apply" ? `${program} apply` : program)) return null;
    const text = program.startsWith("apply") && first !== undefined && rest.length === 0 ? first : stdin;
    if (text === undefined) return null;
    const { files, unknown } = parsePatch(text);
    for (const what of unknown) this.#mark(what);
    return files;
  }

  #mark(what: string): void {
    if (this.unknown.size < MAX_UNKNOWN) this.unknown.add(what);
  }

  /** The indexes of the commands that were found from `start` on. */
  #since(start: number): number[] {
    return Array.from({ length: this.commands.length - start }, (_, offset) => start + offset);
  }

  #visit(node: Bash.SyntaxNode, context: Context): FoldersAfter {
    const from = (folders: Folders): Context => ({ ...context, folders });
    switch (node.type) {
      case "Script":
      case "CompoundList":
        for (const { message } of (node as Bash.ParsedScript).errors ?? []) {
          this.#mark(`the command does not parse: ${shown(message)}`);
        }
        return node.commands.reduce((last, next) => this.#visit(next, from(either(last))), stayIn(context.folders));
      case "Statement": {
        const after = this.#visit(node.command, context);
        return node.background ? stayIn(context.folders) : after;
      }
      case "AndOr":
        return this.#andOr(node, context);
      case "Pipeline":
        return this.#pipeline(node, context);
      case "Command":
        return this.#command(node, context);
      case "Redirected":
        this.simple(this.#redirects(node.redirects, context), context);
        return stayIn(union(context.folders, either(this.#visit(node.command, context))));
      case "BraceGroup":
        return this.#visit(node.body, context);
      case "Subshell":
        this.#visit(node.body, context);
        return stayIn(context.folders);
      case "If":
        return this.#if(node, context);
      case "For":
        return this.#for(node, context);
      case "Case":
        return this.#case(node, context);
      case "TestCommand":
        return this.#test(node, context);
      default:
        return this.#opaque(node, context);
    }
  }

  #andOr({ commands, operators }: Bash.AndOr, context: Context): FoldersAfter {
    let last: FoldersAfter = { ok: context.folders, failed: [] };
    for (const [index, command] of commands.entries()) {
      const onFailure = operators[index - 1] === "||";
      const { ok, failed } = this.#visit(command, { ...context, folders: onFailure ? last.failed : last.ok });
      last = onFailure ? { ok: union(last.ok, ok), failed } : { ok, failed: union(last.failed, failed) };
    }
    return last;
  }

  #pipeline({ commands }: Bash.Pipeline, context: Context): FoldersAfter {
    const start = this.commands.length;
    let last = stayIn(context.folders);
    for (const command of commands) {
      last = this.#visit(command, { ...context, pipedFrom: [...context.pipedFrom, ...this.#since(start)] });
    }
    // zsh runs the last stage in the calling shell, and bash does not.
    return stayIn(union(context.folders, either(last)));
  }

  #if(node: Bash.If, context: Context): FoldersAfter {
    const ends: Folders[] = [];
    let { folders } = context;
    for (const branch of [node, ...node.elif]) {
      const { ok, failed } = this.#visit(branch.clause, { ...context, folders });
      ends.push(either(this.#visit(branch.then, { ...context, folders: ok })));
      folders = failed;
    }
    return stayIn(union(...ends, node.else ? either(this.#visit(node.else, { ...context, folders })) : folders));
  }

  /** The loop's variable is listed as an assignment, since it may be one such as `PATH`. */
  #for({ name, wordlist = [], body }: Bash.For, context: Context): FoldersAfter {
    const value = wordlist.map((word) => this.#word(word, context).text).join(" ");
    this.simple({ assignments: [{ name: name.value, value }] }, context);
    const after = either(this.#visit(body, context));
    if (after.every((folder) => context.folders.includes(folder))) return stayIn(context.folders);
    this.#mark("a loop changes folder");
    return stayIn(UNKNOWN_FOLDER);
  }

  #case({ word, items }: Bash.Case, context: Context): FoldersAfter {
    for (const each of [word, ...items.flatMap(({ pattern }) => pattern)]) this.#word(each, context);
    let { folders } = context;
    for (const { body } of items) folders = union(folders, either(this.#visit(body, { ...context, folders })));
    return stayIn(folders);
  }

  /** Only a test of one file is plain. A comparison of numbers, for one, runs any command that its operands hold. */
  #test(node: Bash.TestCommand, context: Context): FoldersAfter {
    const test = node.expression.type === "TestNot" ? node.expression.operand : node.expression;
    if (test.type !== "TestUnary" || !FILE_TEST.test(test.operator)) return this.#opaque(node, context);
    const opening = ["[[", ...(test === node.expression ? [] : ["!"]), test.operator].map(plainWord);
    return this.simple({ words: [...opening, this.#word(test.operand, context), plainWord("]]")] }, context);
  }

  /** Marks the node, and still lists the commands in it. */
  #opaque(node: Bash.SyntaxNode, context: Context): FoldersAfter {
    this.#mark(`what ${RUN_TIME_SYNTAX[node.type] ?? "this syntax"} does is known only at run time`);
    return stayIn(this.#nested(node, context));
  }

  /** Visits the scripts at any depth below a node, and gives the folders that they may leave a shell in. */
  #nested(node: Bash.SyntaxNode, context: Context): Folders {
    let { folders } = context;
    forEachChild(node, (child) => {
      const runs = ["Script", "CompoundList", "Command", "BraceGroup", "Subshell", "Redirected"].includes(child.type);
      folders = union(folders, runs ? either(this.#visit(child, context)) : this.#nested(child, context));
    });
    return folders;
  }

  #word(node: Bash.Word, context: Context): ShellWord {
    const word = readWord(node);
    if (!word.known) {
      this.#mark(`${shown(node.text)} is known only at run time`);
      this.#nested(node, context);
    }
    return word;
  }

  #assignment(node: Bash.Assignment, context: Context): string {
    if (node.value.type === "Word" && !node.index && !node.append) {
      return `${node.name}=${this.#word(node.value, context).text}`;
    }
    this.#mark(`${shown(node.text)} is known only at run time`);
    this.#nested(node, context);
    return node.text;
  }

  #redirects(nodes: readonly Bash.Redirection[], context: Context): SimpleCommand {
    const redirects: ShellRedirect[] = [];
    const inputs: (string | undefined)[] = [];
    for (const node of nodes) {
      const { operator, descriptor } = node;
      if (descriptor?.type === "FileDescriptorVariable") this.#mark("a redirect assigns to a variable");
      const target = node.type === "HereDoc" ? this.#hereDocument(node, context) : this.#target(node, context);
      for (const mode of node.type === "Redirect" ? modesOf(node) : ["text" as const]) {
        redirects.push({ operator, mode, target });
      }
      const isInput = operator.startsWith("<") || (descriptor?.type === "FileDescriptor" && descriptor.value === 0);
      if (isInput) inputs.push(node.type === "Redirect" || descriptor ? undefined : target);
    }
    // zsh joins a pipe and every input redirect, where bash takes the last.
    return { redirects, stdin: inputs.length === 1 && context.pipedFrom.length === 0 ? inputs[0] : undefined };
  }

  #target({ type, target }: Bash.Redirect | Bash.HereString, context: Context): string {
    const word = target && this.#word(target, context);
    if (!word || (word.glob && type === "Redirect")) this.#mark("the file of a redirect is known only at run time");
    // To zsh, `>! file` writes the file. To bash it writes `!`, and the file is an argument.
    if (type === "Redirect" && target?.text.startsWith("!")) this.#mark("shells disagree on a redirect to !");
    return word?.text ?? "";
  }

  #hereDocument(node: Bash.HereDoc, context: Context): string {
    const { text, known } = readHereDocument(node);
    if (!node.closing) this.#mark("a here-document does not end");
    if (!/^[\w.-]+$/.test(node.delimiter?.value ?? "") || node.delimiter?.text.includes("$")) {
      this.#mark("a here-document has a delimiter that shells may read differently");
    }
    if (!known) {
      this.#mark("the text of a here-document is known only at run time");
      this.#nested(node.body, context);
    }
    return text;
  }

  #command(node: Bash.Command, context: Context): FoldersAfter {
    const start = this.commands.length;
    PARENTHESIS.lastIndex = node.name?.end ?? node.end;
    if (PARENTHESIS.test(context.source)) this.#mark("the command does not parse: a parenthesis follows its name");
    const assignments = node.prefix.flatMap((part) =>
      part.type === "Assignment" ? assignmentOf(this.#assignment(part, context)) : [],
    );
    const words = [...(node.name ? [node.name] : []), ...node.args].map((part) =>
      part.type === "Word" ? this.#word(part, context) : plainWord(this.#assignment(part, context)),
    );
    // To a POSIX shell, `a &> file b` is `a &` and then the command `b`.
    const ampersand = node.redirects.find(({ operator }) => operator.startsWith("&"));
    if (ampersand && (node.args.at(-1) ?? node.name ?? ampersand).pos > ampersand.pos) {
      this.#mark("shells disagree on the words after &>");
    }
    const command = { words, assignments, ...this.#redirects(node.redirects, context) };
    return this.simple(command, { ...context, pipedFrom: [...context.pipedFrom, ...this.#since(start)] });
  }
}

/** Text is a script, and a list of strings is the words of one command. */
export function parse(value: unknown): ParsedShell {
  const collector = new CommandCollector();
  const context: Context = { source: "", folders: ["."], pipedFrom: [], wrapper: null, depth: 0 };
  if (typeof value === "string") collector.script(value, context);
  else if (Array.isArray(value) && value.every((word) => typeof word === "string" && !word.includes("\0"))) {
    collector.simple({ words: value.map(plainWord) }, context);
  } else return { commands: [], unknown: ["the command is neither text nor a list of words"] };
  return { commands: collector.commands, unknown: [...collector.unknown] };
}
