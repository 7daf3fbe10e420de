// Lists the files that a patch touches. It reads the `*** Begin Patch` format of coding agents, and unified diffs.

import { posix } from "node:path";
import type { ParsedPatch, PatchedFile } from "../../policy/parsed.ts";

const BEGIN = "*** Begin Patch";
const END = "*** End Patch";
const HEADER = /^\*\*\* (Add File|Update File|Delete File|Move to):(.*)$/s;
const ACTIONS: Record<string, PatchedFile["action"]> = {
  "Add File": "add",
  "Update File": "change",
  "Delete File": "delete",
};

const HUNK = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const GIT_HEADER = /^diff --git a\/(\S+) b\/(\S+)$/;
/** Only the modes of plain files: another would make a symbolic link or a submodule. */
const GIT_DETAIL =
  /^(?:(?:old|new|new file|deleted file) mode 100(?:644|755)|index [\da-f.]+(?: 100(?:644|755))?|similarity index \d+%)$/;
const NO_FILE = "/dev/null";

/** Programs that apply patches disagree on these: one ends a path at a colon, another unquotes it or expands `~`. */
const AMBIGUOUS_PATH = /^$|^[~"]|[:\\\p{C}\p{Zl}\p{Zp}]|(?:^|\/)\.\.(?:\/|$)/u;

class Malformed extends Error {
  constructor(index: number, problem: string) {
    super(`line ${index + 1} of the patch ${problem}`);
  }
}

function readAgentPatch(lines: string[], files: PatchedFile[]): void {
  for (const [index, line] of lines.entries()) {
    if (index === 0 || (index === lines.length - 1 && line.trim() === END)) continue;
    const [, header, written = ""] = HEADER.exec(line) ?? [];
    const action = header && ACTIONS[header];
    const file = files.at(-1);
    if (action) files.push({ action, path: written.trim(), to: null });
    else if (header && file?.action === "change") Object.assign(file, { action: "move", to: written.trim() });
    // Some programs trim a line before they look for a header, and others take it for context.
    else if (/^[\s\p{C}]*\*\*\* (?!End of File\s*$)/u.test(line))
      throw new Malformed(index, "may or may not be a header");
    else if (!file || !/^(?:[-+ ]|@@|\*\*\* End of File|$)/.test(line)) throw new Malformed(index, "is in no hunk");
  }
  if (lines.at(-1)?.trim() !== END) throw new Malformed(lines.length - 1, `should be ${END}`);
}

function fileBetween(before: string, after: string): PatchedFile {
  if (before === NO_FILE) return { action: "add", path: after, to: null };
  if (after === NO_FILE) return { action: "delete", path: before, to: null };
  return before === after ? { action: "change", path: before, to: null } : { action: "move", path: before, to: after };
}

/** Gives the index of the hunk's last line. Its header says how long it is, so a line of it is never taken for a header. */
function skipHunk(lines: string[], start: number, [, old = "1", added = "1"]: RegExpExecArray): number {
  let [before, after] = [Number(old), Number(added)];
  let index = start;
  while (before > 0 || after > 0) {
    const line = lines[++index];
    const mark = line === "" ? " " : line?.[0];
    if (mark === " " || mark === "-") before--;
    if (mark === " " || mark === "+") after--;
    if (!mark || !" -+\\".includes(mark) || before < 0 || after < 0) {
      throw new Malformed(start, "starts a hunk of another length than it says");
    }
  }
  return index;
}

function readUnifiedDiff(lines: string[], files: PatchedFile[]): void {
  const pathIn = (line: string): string => (line.slice(4).split("\t")[0] as string).replace(/^[ab]\//, "");
  /** The file of a `diff --git` line, which is all that a rename or an empty file has. */
  let announced: PatchedFile | undefined;
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index] as string;
    const next = lines[index + 1] ?? "";
    const git = GIT_HEADER.exec(line);
    const hunk = HUNK.exec(line);
    if (git) {
      announced = fileBetween(git[1] as string, git[2] as string);
      files.push(announced);
    } else if (announced && GIT_DETAIL.test(line)) {
      if (line.startsWith("new file")) announced.action = "add";
      if (line.startsWith("deleted file")) announced.action = "delete";
    } else if (line.startsWith("--- ") && next.startsWith("+++ ")) {
      const file = fileBetween(pathIn(line), pathIn(next));
      if (file.path !== announced?.path || file.to !== announced.to || file.action !== announced.action)
        files.push(file);
      // `patch` also removes a file whose new time is the epoch.
      if (/\t19(?:69|70)-/.test(next)) files.push({ action: "delete", path: file.path, to: null });
      announced = undefined;
      index++;
    } else if (hunk && files.length > 0) index = skipHunk(lines, index, hunk);
    else if (!["", "\\ No newline at end of file", ...renameLines(announced)].includes(line)) {
      throw new Malformed(index, "is not part of a unified diff of plain files");
    }
  }
}

const renameLines = (file: PatchedFile | undefined): string[] =>
  file?.to ? [`rename from ${file.path}`, `rename to ${file.to}`] : [];

export function parse(value: unknown): ParsedPatch {
  if (typeof value !== "string") return { files: [], unknown: ["the patch is not text"] };
  const files: PatchedFile[] = [];
  const unknown: string[] = [];
  const isAgentPatch = value.trimStart().startsWith(BEGIN);
  try {
    if (isAgentPatch) readAgentPatch(value.trim().split(/\r?\n/), files);
    else readUnifiedDiff(value.replace(/\r?\n$/, "").split(/\r?\n/), files);
    if (files.length === 0) unknown.push("the patch names no file");
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    unknown.push(error.message);
  }
  const paths = files.flatMap(({ path, to }) => (to === null ? path : [path, to]));
  // A diff loses the start of its paths to `-p`, so that an absolute one could land anywhere.
  const isAmbiguous = (path: string): boolean =>
    AMBIGUOUS_PATH.test(path) || (!isAgentPatch && (posix.isAbsolute(path) || /\s/.test(path)));
  if (paths.some(isAmbiguous)) unknown.push("a path in the patch can be read in two ways");
  return { files, unknown };
}
