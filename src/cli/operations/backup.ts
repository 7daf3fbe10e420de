// `countersign backup` and `restore`

import { pipeline } from "node:stream/promises";
import { CountersignError } from "../../base/errors.ts";
import { createLog } from "../../base/log.ts";
import { loadSettings } from "../../base/settings/load.ts";
import { counted, visible } from "../../base/text.ts";
import type { DatabaseOptions } from "../../store/database.ts";
import { fileBytes } from "../receipts/source.ts";
import { replaceFile } from "../replace.ts";
import type { Counts } from "./backup/format.ts";
import { restoreBackup } from "./backup/restore.ts";
import { writeBackup } from "./backup/write.ts";

function configuredStore(): DatabaseOptions {
  const { database_url, data_dir } = loadSettings(process.env);
  return { url: database_url, dataDir: data_dir, log: createLog("error") };
}

function describe(counts: Counts): string {
  const rows = Object.values(counts).reduce((sum, count) => sum + count, 0);
  return `${counted(rows, "row")} (${counted(counts.ledger ?? 0, "ledger entry", "ledger entries")})`;
}

export async function backup(file: string): Promise<void> {
  if (file === "-" && process.stdout.isTTY) {
    throw new CountersignError("invalid_setting", "A backup is binary. Name a file, or redirect the output.");
  }
  const counts = await writeBackup(configuredStore(), (bytes) =>
    file === "-" ? pipeline(bytes, process.stdout) : replaceFile(file, bytes, 0o600),
  );
  console.error(`Saved ${describe(counts)}. The private signing key is in no backup: keep a copy of it apart.`);
}

export async function restore(file: string, options: { keepHolds?: boolean }): Promise<void> {
  const { header, counts, expired } = await restoreBackup(configuredStore(), fileBytes(file), options);
  console.log(visible(`Restored ${describe(counts)} as of ${header.created_at}.`));
  if (expired > 0) console.log(`Expired ${counted(expired, "live hold")}, which may have been released since then.`);
  console.log("Keys revoked since then work again, and data erased since then is back: repeat those changes.");
  console.log("Old receipts verify. Without the old private signing key, the gateway signs with a new one.");
}
