// Reads a backup in batches, and throws at its end unless it was whole and unchanged.

import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { Value } from "@sinclair/typebox/value";
import { CountersignError, messageOf } from "../../../base/errors.ts";
import { ContentDigest } from "../../../receipts/checkpoint.ts";
import { type ByteStream, textsOf } from "../../../receipts/lines.ts";
import { isKnown, readMigrations } from "../../../store/migrate.ts";
import { BATCH_BYTES, BATCH_ROWS, type BackupRow, FORMAT_VERSION, Header, Mark } from "./format.ts";

export type BackupPart = Exclude<Mark, { digest: string }> | BackupRow[];
type Line = { text: string; value: unknown };

const refusal = (message: string): CountersignError =>
  new CountersignError("invalid_setting", `${message} Nothing was restored.`);

export const damaged = (why: string): CountersignError => refusal(`The backup is cut off or damaged: ${why}.`);

async function* linesOf(bytes: ByteStream): AsyncGenerator<Line> {
  try {
    for await (const text of textsOf(pipeline(bytes, createGunzip({ chunkSize: 256 * 1024 }), () => {}))) {
      if (text) yield { text, value: JSON.parse(text) };
    }
  } catch (error) {
    if (error instanceof CountersignError) throw error;
    // The parser's message would quote the line.
    throw damaged(error instanceof SyntaxError ? "a line is not JSON" : `it is not whole gzip (${messageOf(error)})`);
  }
}

const isRow = (value: unknown): value is BackupRow =>
  Array.isArray(value) && value.every((item) => item === null || typeof item === "string");

async function* partsOf(lines: AsyncGenerator<Line>, digest: ContentDigest): AsyncGenerator<BackupPart> {
  const rows: BackupRow[] = [];
  let size = 0;
  let ended = false;
  for await (const { text, value } of lines) {
    if (ended) throw damaged("it goes on after its last line");
    const row = isRow(value);
    if (row) {
      rows.push(value);
      size += text.length;
    }
    if (rows.length > 0 && (!row || size >= BATCH_BYTES || rows.length >= BATCH_ROWS)) {
      yield rows.splice(0);
      size = 0;
    }
    if (!row) {
      if (!Value.Check(Mark, value)) throw damaged("a line is of no known kind");
      if (!("digest" in value)) yield value;
      else if (value.digest === digest.value) ended = true;
      else throw damaged("its digest does not match");
    }
    digest.add(text);
  }
  if (!ended) throw damaged("its last line is missing");
}

/** Reads the header alone, and refuses a backup that this release cannot restore. */
export async function openBackup(bytes: ByteStream): Promise<{ header: Header; parts: AsyncGenerator<BackupPart> }> {
  const lines = linesOf(bytes);
  const { text = "", value: header }: Partial<Line> = (await lines.next()).value ?? {};
  if (!Value.Check(Header, header)) throw refusal("This is not a backup made by `countersign backup`.");
  if (header.version !== FORMAT_VERSION || !isKnown(header.migrations, readMigrations())) {
    throw refusal(`The backup is from a newer or unknown release (${header.release}). Restore it with that release.`);
  }
  const digest = new ContentDigest();
  digest.add(text);
  return { header, parts: partsOf(lines, digest) };
}
