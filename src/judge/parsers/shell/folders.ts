// Follows `cd`. It can fail, and it can be in a branch, so a shell may be in one of several folders.

import { posix } from "node:path";
import type { ShellWord } from "./words.ts";

/** Absolute, or relative to where the script starts. Null is a folder that the text does not show. */
export type Folders = (string | null)[];

/** Where the shell may be after a command, by its exit status. */
export interface FoldersAfter {
  ok: Folders;
  failed: Folders;
}

export const UNKNOWN_FOLDER: Folders = [null];
const MAX_FOLDERS = 8;
const MAX_LENGTH = 1024;

export function union(...lists: Folders[]): Folders {
  const folders = [...new Set(lists.flat())];
  return folders.length > MAX_FOLDERS ? UNKNOWN_FOLDER : folders;
}

export const either = ({ ok, failed }: FoldersAfter): Folders => union(ok, failed);

export const stayIn = (folders: Folders): FoldersAfter => ({ ok: folders, failed: folders });

function resolve(folder: string | null, path: string): string | null {
  const from = posix.isAbsolute(path) ? "/" : folder;
  const resolved = from === null ? null : posix.join(from, path).replace(/(?<=.)\/$/, "");
  return resolved !== null && resolved.length <= MAX_LENGTH ? resolved : null;
}

/** For a simple command that is not a wrapper. */
export function foldersAfter([name, ...args]: ShellWord[], folders: Folders, redirected: boolean): FoldersAfter {
  // With a redirect that fails, or with more arguments, bash does not exit.
  if (name?.text === "exit" && !redirected && /^\d*$/.test(args.map(({ text }) => text).join(" "))) return stayIn([]);
  if (!name || !["cd", "chdir", "pushd", "popd"].includes(name.text)) return stayIn(folders);
  const [target, ...more] = args[0]?.text === "--" ? args.slice(1) : args;
  const isPlain = target?.known && !target.glob && /^[^-+]/.test(target.text) && more.length === 0;
  if (!isPlain || name.text === "popd") return { ok: UNKNOWN_FOLDER, failed: folders };
  return { ok: union(folders.map((folder) => resolve(folder, target.text))), failed: folders };
}
