// Gives a test run its temporary folders, and removes them with whatever the tests left in them.

import { existsSync, mkdtempSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const IN_MEMORY = "/dev/shm";
/** A container's is often 64 MB. */
const ENOUGH_BYTES = 2 * 1024 ** 3;

function hasRoom(folder) {
  if (!existsSync(folder)) return false;
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize > ENOUGH_BYTES;
}

export function setup() {
  const folder = mkdtempSync(join(tmpdir(), "tests-"));
  // A store is 600 files to copy, and a sync for each commit. Nothing else goes there, as it may forbid programs.
  const stores = hasRoom(IN_MEMORY) ? mkdtempSync(join(IN_MEMORY, "tests-")) : folder;
  Object.assign(process.env, { TMPDIR: folder, TEST_STORES_FOLDER: stores });
  return () => {
    for (const each of [folder, stores]) rmSync(each, { recursive: true, force: true });
  };
}
