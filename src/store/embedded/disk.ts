// PGlite's files, with the `fsync` that its own file system lacks.

import fs from "node:fs";
import { NodeFS } from "@electric-sql/pglite/nodefs";

/** The parts of Emscripten's NODEFS that are used here. */
interface EmscriptenFs {
  stream_ops: { fsync?(stream: { nfd: number; node: { mode: number } }): number };
  tryFSOperation(operation: () => void): void;
}

/** Windows cannot sync a folder, and has no need to. */
const canSync = (mode: number): boolean => process.platform !== "win32" || (mode & fs.constants.S_IFDIR) === 0;

export class SyncedDisk extends NodeFS {
  override async init(...args: Parameters<NodeFS["init"]>): ReturnType<NodeFS["init"]> {
    const { emscriptenOpts } = await super.init(...args);
    emscriptenOpts.preRun?.push((module) => {
      const files = (module as unknown as { NODEFS: EmscriptenFs }).NODEFS;
      files.stream_ops.fsync = ({ nfd, node }) => {
        // As PostgreSQL does on Linux: the size is synced with the data, and only the times are not.
        if (canSync(node.mode)) files.tryFSOperation(() => fs.fdatasyncSync(nfd));
        return 0;
      };
    });
    return { emscriptenOpts };
  }
}

export function syncPath(path: string): void {
  const stats = fs.statSync(path);
  if (!canSync(stats.mode)) return;
  const file = fs.openSync(path, stats.isDirectory() ? "r" : "r+");
  fs.fsyncSync(file);
  fs.closeSync(file);
}
