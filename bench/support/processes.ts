// The processes of a benchmark, and what they cost.

import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { setTimeout as delay } from "node:timers/promises";

export interface Running {
  url: string;
  pid: number;
  stop(): Promise<void>;
}

const children = new Set<ChildProcess>();
process.once("exit", () => {
  for (const child of children) child.kill();
});

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

async function stop(child: ChildProcess): Promise<void> {
  if (child.exitCode === null && child.signalCode === null && child.kill()) await once(child, "exit");
}

/** Runs Node, and waits until it answers HTTP on the port. */
export async function serveOn(port: number, args: string[], options: SpawnOptions = {}): Promise<Running> {
  const child = spawn(process.execPath, args, { stdio: ["ignore", "ignore", "inherit"], ...options });
  children.add(child);
  const url = `http://127.0.0.1:${port}`;
  while (!(await fetch(url).catch(() => false))) {
    const ending = child.exitCode ?? child.signalCode;
    if (ending !== null) throw new Error(`${args.join(" ")} ended with ${ending}`);
    await delay(10);
  }
  return { url, pid: child.pid as number, stop: () => stop(child) };
}

/** Empty for a thread that has just ended. Off Linux it always is, and these figures are not a number. */
export function procText(path: string): string {
  try {
    return readFileSync(`/proc/${path}`, "utf8");
  } catch {
    return "";
  }
}

/** Of all its threads. */
export function cpuMicroseconds(pid: number): number {
  if (!existsSync(`/proc/${pid}/task`)) return Number.NaN;
  const nanoseconds = (id: string): number => Number(procText(`${pid}/task/${id}/schedstat`).split(" ")[0]);
  return readdirSync(`/proc/${pid}/task`).reduce((sum, id) => sum + nanoseconds(id) / 1000, 0);
}

/** `VmRSS` is now, and `VmHWM` the peak. */
export function megabytes(pid: number, field: "VmRSS" | "VmHWM" = "VmRSS"): number {
  return Number(new RegExp(`${field}:\\s+(\\d+)`).exec(procText(`${pid}/status`))?.[1]) / 1024;
}
