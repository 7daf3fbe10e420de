// Keeps a second process out of a data folder, with a lock that the system frees when its holder dies.

import { chmodSync, closeSync, mkdirSync, openSync, readdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { CountersignError, messageOf } from "../../base/errors.ts";

const LIBRARY = "fs-native-extensions";

type TryLock = (file: number) => boolean;

/** On Alpine the library looks only for a build for musl, which it lacks. Its build for Linux uses nothing that musl lacks. */
function linuxTryLock(require: NodeJS.Require): TryLock {
  const addon = require(join(dirname(require.resolve(LIBRARY)), `prebuilds/linux-${process.arch}/${LIBRARY}.node`));
  return (file) => {
    try {
      // From the start, to the end, exclusive.
      addon.tryLock(file, 0, 0, true);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "EAGAIN") return false;
      throw error;
    }
  };
}

export function loadTryLock(): TryLock {
  const require = createRequire(import.meta.url);
  try {
    return process.platform === "linux" ? linuxTryLock(require) : require(LIBRARY).tryLock;
  } catch (error) {
    const [why] = messageOf(error).split("\n");
    const message = `The embedded store cannot lock its folder on this platform (${why}). Set DATABASE_URL.`;
    throw new CountersignError("invalid_setting", message);
  }
}

/** Makes the folder if need be, for its owner alone. Answers with the function that unlocks it. */
export function lockFolder(folder: string): () => void {
  const tryLock = loadTryLock();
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
