// The rules that a command is pointed at: a folder, which is built, or a bundle that was built before.

import { readFile, stat } from "node:fs/promises";
import { CountersignError, messageOf } from "../base/errors.ts";
import { type Bundle, loadBundle } from "../policy/bundle.ts";
import { buildBundle } from "./build.ts";

export async function openCandidate(
  path: string,
  tools?: string,
): Promise<{ bundle: Bundle; dir: string | undefined }> {
  const unreadable = (cause: unknown): never => {
    throw new CountersignError("invalid_setting", `Cannot read the rules in ${path}: ${messageOf(cause)}`);
  };
  const dir = (await stat(path).catch(unreadable)).isDirectory() ? path : undefined;
  return { bundle: loadBundle(await (dir ? buildBundle(dir, { tools }) : readFile(path).catch(unreadable))), dir };
}
