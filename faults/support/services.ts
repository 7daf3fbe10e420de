// A PostgreSQL and a Redis of the suite's own, on free loopback ports, that can be stopped and started again.

import { type ChildProcess, execFileSync, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../bench/support/processes.ts";
import { type Rig, until } from "./rig.ts";

interface Program {
  command: string;
  args: string[];
  options?: SpawnOptions;
  /** Is printed once it takes connections. */
  ready: string;
}

export class Service {
  readonly url: string;
  readonly #program: Program;
  #child: ChildProcess | undefined;

  constructor(url: string, program: Program) {
    this.url = url;
    this.#program = program;
  }

  get running(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  async start(): Promise<void> {
    const { command, args, options, ready } = this.#program;
    const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
    this.#child = child;
    let printed = "";
    const note = (bytes: Buffer): void => {
      if (!printed.includes(ready)) printed += bytes;
    };
    child.stdout.on("data", note);
    child.stderr.on("data", note);
    await once(child, "spawn");
    await until(`${command} to start`, () => printed.includes(ready) || !this.running);
    if (!this.running) throw new Error(`${command} did not start:\n${printed}`);
  }

  signal(signal: NodeJS.Signals): void {
    this.#child?.kill(signal);
  }

  async stop(signal: NodeJS.Signals): Promise<void> {
    if (this.running && this.#child?.kill(signal)) await once(this.#child, "exit");
  }
}

const VERSIONS = "/usr/lib/postgresql";

/** PostgreSQL refuses to run as root. */
function postgresUser(): { uid: number; gid: number } | undefined {
  const id = (flag: string): number => Number(execFileSync("id", [flag, "postgres"]));
  return process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined;
}

export async function startPostgres(rig: Rig, folder: string): Promise<Service> {
  const bin = join(VERSIONS, String(Math.max(...readdirSync(VERSIONS).map(Number))), "bin");
  const user = postgresUser();
  const options = { ...user, cwd: "/", env: {} };
  mkdirSync(folder);
  if (user) chownSync(folder, user.uid, user.gid);
  const cluster = ["-D", folder, "-U", "faults", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"];
  execFileSync(join(bin, "initdb"), cluster, options);
  const port = await freePort();
  // A small log, so that a run of minutes sees it reused.
  const sizes = ["-c", "max_wal_size=96MB", "-c", "min_wal_size=32MB"];
  const postgres = new Service(`postgres://faults@127.0.0.1:${port}/postgres`, {
    command: join(bin, "postgres"),
    args: ["-D", folder, "-h", "127.0.0.1", "-p", String(port), "-k", "", ...sizes],
    options,
    ready: "ready to accept connections",
  });
  rig.defer(() => postgres.stop("SIGQUIT"));
  await postgres.start();
  return postgres;
}

export async function startRedis(rig: Rig): Promise<Service> {
  const port = await freePort();
  const redis = new Service(`redis://127.0.0.1:${port}`, {
    command: "redis-server",
    args: ["--bind", "127.0.0.1", "--port", String(port), "--save", "", "--dir", rig.path],
    ready: "Ready to accept connections",
  });
  rig.defer(() => redis.stop("SIGKILL"));
  await redis.start();
  return redis;
}
