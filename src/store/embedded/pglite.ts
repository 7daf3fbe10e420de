// Starts PGlite on a folder, making the folder first if there is none.

import fs, { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { PGlite } from "@electric-sql/pglite";
import { NodeFS } from "@electric-sql/pglite/nodefs";
import type { EngineData } from "./engine.ts";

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

/** Of the pinned PGlite. */
const MAJOR = "19";

const SETTINGS = [
  "fsync=on",
  // The default, fdatasync, does nothing under Emscripten.
  "wal_sync_method=fsync",
  "synchronous_commit=on",
  // Errors reach the client. Written out as well, they would quote statements.
  "log_min_messages=fatal",
  "log_min_error_statement=panic",
  "log_error_verbosity=terse",
  "max_wal_size=256MB",
  // Every start zeroes this memory, and so makes it all resident. The system caches the files as well.
  "shared_buffers=32MB",
  "wal_buffers=4MB",
];

/** Skips a slow catalog query at start, which serves only PGlite's own parsing of values. */
class RawPglite extends PGlite {
  override async _initArrayTypes(): Promise<void> {}
}

/** Made aside and then renamed, so that the folder is whole or absent whenever the process dies. */
async function create({ folder, wasm }: EngineData): Promise<void> {
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { mode: 0o700 });
  await new RawPglite({ fs: new SyncedDisk(draft), pgliteWasmModule: wasm }).close();
  for (const name of ["", ...readdirSync(draft, { recursive: true, encoding: "utf8" })]) syncPath(join(draft, name));
  renameSync(draft, folder);
  syncPath(dirname(folder));
}

export function checkMajor(folder: string): void {
  const major = readFileSync(join(folder, "PG_VERSION"), "utf8").trim();
  if (major === MAJOR) return;
  throw new Error(
    `its files are those of PostgreSQL ${major}, and this release embeds PostgreSQL ${MAJOR}. Run the release that made it, or move it: "countersign backup" with that one, then "countersign restore" with this one and a new COUNTERSIGN_DATA_DIR.`,
  );
}

/** `onFatal` hears of errors after which PostgreSQL would end its process. */
export async function startPglite(data: EngineData, onFatal: (line: string) => void): Promise<PGlite> {
  const { folder, wasm } = data;
  if (!existsSync(folder)) await create(data);
  checkMajor(folder);
  // Left by a crash. The folder's lock says that nobody else runs here.
  rmSync(join(folder, "postmaster.pid"), { force: true });
  const pglite = new RawPglite({
    fs: new SyncedDisk(folder),
    pgliteWasmModule: wasm,
    startParams: [
      ...PGlite.defaultStartParams.filter((flag) => flag !== "-F"),
      ...SETTINGS.flatMap((setting) => ["-c", setting]),
    ],
    onStderr(line) {
      const fatal = /\b(?:FATAL|PANIC): +(.*)/.exec(line)?.[1];
      if (fatal) onFatal(fatal);
      return false;
    },
  });
  await pglite.waitReady;
  return pglite;
}
