// Where `countersign login` keeps a session: in a file for each gateway, so that it is never sent to another.

import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";
import { CountersignError } from "../../base/errors.ts";

export function sessionFile(url: string): string {
  const folder = process.env.XDG_CONFIG_HOME || join(homedir(), ".config");
  // A name that rules for coding agents know as a secret's.
  return join(folder, "countersign", encodeURIComponent(url), "credentials.json");
}

export async function savedSession(url: string): Promise<string | undefined> {
  try {
    return String(JSON.parse(await readFile(sessionFile(url), "utf8")).key);
  } catch (error) {
    // Without the parser's message, which quotes the file.
    const { code = "not JSON" } = error as NodeJS.ErrnoException;
    if (code === "ENOENT") return undefined;
    throw new CountersignError(
      "invalid_setting",
      `Cannot read ${sessionFile(url)} (${code}). Run \`countersign login\`.`,
    );
  }
}
