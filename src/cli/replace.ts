// Writes a file in one step, so that no reader, and no failure, ever leaves or sees half of it.

import { createWriteStream } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import { CountersignError, messageOf } from "../base/errors.ts";

type Chunks = Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

export async function replaceFile(path: string, chunks: Chunks, mode = 0o666): Promise<void> {
  const partial = `${path}.${process.pid}.partial`;
  try {
    await mkdir(dirname(path), { recursive: true });
    await pipeline(chunks, createWriteStream(partial, { mode, flush: true }));
    await rename(partial, path);
  } catch (cause) {
    await rm(partial, { force: true }).catch(() => {});
    if (cause instanceof CountersignError) throw cause;
    throw new CountersignError("invalid_setting", `Cannot write ${path}: ${messageOf(cause)}`);
  }
}
