// Keeps a second process out of the data folder. The lock is the operating system's, so it ends with its holder.

import { chmodSync, closeSync, mkdirSync, openSync, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { CountersignError } from "../../base/errors.ts";

/** Makes the folder if need be, for its owner alone. Answers with the function that unlocks it. */
export function lockFolder(folder: string): () => void {
  const { tryLock }: { tryLock(file: number): boolean } = createRequire(import.meta.url)("fs-native-extensions");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  // A folder that has other uses or another owner keeps its mode. What is made inside it is private all the same.
  if (readdirSync(folder).length === 0 && statSync(folder).uid === process.getuid?.()) chmodSync(folder, 0o700);
  const file = openSync(join(folder, "store.lock"), "a", 0o600);
  if (tryLock(file)) return () => closeSync(file);
  closeSync(file);
  throw new CountersignError(
    "invalid_setting",
    `Another Countersign process is using ${folder}. Stop it, set another COUNTERSIGN_DATA_DIR, or share a DATABASE_URL.`,
  );
}
