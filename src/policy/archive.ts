// Unpacks an OPA bundle in memory.

import { gunzipSync } from "node:zlib";
import { Parser } from "tar/parse";
import { CountersignError, messageOf } from "../base/errors.ts";

/** Packed or unpacked. */
export const MAX_BUNDLE_BYTES = 64 * 1024 * 1024;

/** By path, with no leading slash. */
export type BundleFiles = ReadonlyMap<string, Buffer>;

export function invalidBundle(message: string): CountersignError {
  return new CountersignError("invalid_bundle", message);
}

export function tooLarge(): CountersignError {
  return invalidBundle(`the bundle is larger than ${MAX_BUNDLE_BYTES / 1024 / 1024} MiB`);
}

export function pathInBundle(name: string): string {
  return name.replace(/^\.?\/+/, "");
}

function entriesOf(archive: Uint8Array): [name: string, content: Buffer][] {
  const entries: [string, Buffer][] = [];
  // Given all its input at once, the parser calls back before it returns.
  const parser = new Parser({
    strict: true,
    onReadEntry(entry) {
      const chunks: Buffer[] = [];
      entry.on("end", () => entry.type === "File" && entries.push([entry.path, Buffer.concat(chunks)]));
      entry.on("data", (chunk) => chunks.push(chunk));
    },
  });
  // The parser accepts a tar that stops between two files, and rules that have lost their data block nothing.
  let whole = false;
  parser.on("eof", () => {
    whole = true;
  });
  try {
    parser.end(gunzipSync(archive, { maxOutputLength: MAX_BUNDLE_BYTES }));
    if (!whole) throw new Error("it ends early");
    return entries;
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw invalidBundle(
      `the bundle is not a whole .tar.gz (${messageOf(cause)}); make one with countersign policy build`,
    );
  }
}

export function unpack(archive: Uint8Array): BundleFiles {
  const files = new Map<string, Buffer>();
  for (const [name, content] of entriesOf(archive)) {
    const path = pathInBundle(name);
    if (files.has(path)) throw invalidBundle(`the bundle holds ${JSON.stringify(path)} twice`);
    files.set(path, content);
  }
  return files;
}
