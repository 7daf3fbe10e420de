// Unpacks an OPA bundle in memory.

import { gunzipSync } from "node:zlib";
import { parseTar } from "nanotar";
import { CountersignError, messageOf } from "../errors.ts";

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

function entriesOf(archive: Uint8Array): ReturnType<typeof parseTar> {
  try {
    // Copied, because the parser ignores the offset of a pooled buffer.
    return parseTar(new Uint8Array(gunzipSync(archive, { maxOutputLength: MAX_BUNDLE_BYTES })));
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE") throw tooLarge();
    throw invalidBundle(
      `the bundle is not a whole .tar.gz (${messageOf(cause)}); make one with countersign policy build`,
    );
  }
}

export function unpack(archive: Uint8Array): BundleFiles {
  const files = new Map<string, Buffer>();
  for (const entry of entriesOf(archive)) {
    if (entry.type !== "file") continue;
    const path = pathInBundle(entry.name);
    if (files.has(path)) throw invalidBundle(`the bundle holds ${JSON.stringify(path)} twice`);
    files.set(path, Buffer.from(("data" in entry && (entry.data as Uint8Array)) || []));
  }
  return files;
}
