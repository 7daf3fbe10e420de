// A temporary folder and whatever one scenario starts, all of which is ended and removed afterwards.

import { execFileSync } from "node:child_process";
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";

export type Figures = Record<string, string | number>;

export class Rig {
  readonly path = mkdtempSync(join(tmpdir(), "countersign-faults-"));
  readonly #endings: (() => unknown)[] = [];

  constructor() {
    // PostgreSQL runs as another user.
    chmodSync(this.path, 0o755);
    this.defer(() => rmSync(this.path, { recursive: true, force: true }));
  }

  defer(ending: () => unknown): void {
    this.#endings.push(ending);
  }

  folder(name: string): string {
    const path = join(this.path, name);
    mkdirSync(path, { recursive: true });
    return path;
  }

  /** A file system of its own, in memory. Mounting needs root. */
  disk(megabytes: number): string {
    const path = this.folder("disk");
    execFileSync("mount", ["-t", "tmpfs", "-o", `size=${megabytes}m,mode=755`, "tmpfs", path]);
    this.defer(() => execFileSync("umount", ["--lazy", path]));
    return path;
  }

  /** The last lines that each replica wrote. */
  logs(): string {
    const files = readdirSync(this.path).map((name) => join(this.path, name, "log"));
    const ends = files.filter(existsSync).map((file) => [file, ...readFileSync(file, "utf8").split("\n").slice(-10)]);
    return ends.flat().join("\n");
  }

  async close(): Promise<void> {
    for (let ending = this.#endings.pop(); ending; ending = this.#endings.pop()) await ending();
  }
}

/** Answers with the milliseconds that it took. */
export async function until(what: string, holds: () => unknown, seconds = 90): Promise<number> {
  const start = performance.now();
  while (!(await holds())) {
    if (performance.now() - start > seconds * 1000) throw new Error(`Waited ${seconds} s in vain for ${what}.`);
    await delay(50);
  }
  return Math.round(performance.now() - start);
}
