// Sends requests over a fixed number of connections, and measures the answers.

import { Pool } from "undici";
import { cpuMicroseconds, megabytes, type Running } from "./processes.ts";

export interface Request {
  path: string;
  headers: Record<string, string>;
  body?: string | Buffer;
}

export interface Load {
  connections: number;
  seconds: number;
  /** The next request, or none to end early. */
  next(count: number): Request | undefined;
  /** Throws if the answer is not the one that is meant to be measured. */
  check(text: string): void;
}

export interface Measured {
  /** Of each request, in ms. */
  times: number[];
  count: number;
  perSecond: number;
  p50: number;
  p99: number;
  cpuMicroseconds: number;
  megabytes: number;
}

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))] ?? Number.NaN;
}

/** By the handler interface, since the load shares the cores with what it measures. */
function send(pool: Pool, { path, headers, body }: Request): Promise<string> {
  return new Promise((resolve, reject) => {
    const pieces: Buffer[] = [];
    let status = 0;
    pool.dispatch(
      { method: body === undefined ? "GET" : "POST", path, headers, body },
      {
        onRequestStart() {},
        onResponseStart(_control, code) {
          status = code;
        },
        onResponseData: (_control, piece) => void pieces.push(piece),
        onResponseEnd() {
          const text = Buffer.concat(pieces).toString();
          if (status < 300) resolve(text);
          else reject(new Error(`${path} answered ${status}: ${text.slice(0, 500)}`));
        },
        onResponseError: (_control, error) => reject(error),
      },
    );
  });
}

export async function measure({ url, pid }: Running, { connections, seconds, next, check }: Load): Promise<Measured> {
  const pool = new Pool(url, { connections });
  const times: number[] = [];
  const cpuBefore = cpuMicroseconds(pid);
  const start = performance.now();
  let sent = 0;
  const connection = async (): Promise<void> => {
    while (performance.now() - start < seconds * 1000) {
      const request = next(sent++);
      if (!request) return;
      const began = performance.now();
      const text = await send(pool, request);
      times.push(performance.now() - began);
      check(text);
    }
  };
  try {
    await Promise.all(Array.from({ length: connections }, connection));
  } finally {
    await pool.destroy();
  }
  return summary(times, (performance.now() - start) / 1000, cpuMicroseconds(pid) - cpuBefore, megabytes(pid));
}

function summary(times: number[], seconds: number, cpu: number, megabytes: number): Measured {
  const count = times.length;
  const [p50, p99] = [percentile(times, 0.5), percentile(times, 0.99)];
  return { times, count, perSecond: count / seconds, p50, p99, cpuMicroseconds: cpu / count, megabytes };
}

/** Of several turns. `cpu` is what the server used from the first to the last, so that work it put off counts too. */
export function together(all: Measured[], cpu: number): Measured {
  return summary(
    all.flatMap(({ times }) => times),
    all.reduce((seconds, { count, perSecond }) => seconds + count / perSecond, 0),
    cpu,
    Math.max(...all.map(({ megabytes }) => megabytes)),
  );
}

export function expectIn(text: string, expected: string): void {
  if (!text.includes(expected)) throw new Error(`An answer lacks ${expected}: ${text.slice(0, 2000)}`);
}
