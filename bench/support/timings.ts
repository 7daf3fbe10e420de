// Times reads on one connection, and prints timings.

import { cpus } from "node:os";
import { table } from "../../src/cli/output.ts";
import type { Answered, Client } from "../../src/testing/client.ts";
import { measure } from "./load.ts";
import type { Running } from "./processes.ts";

export interface Timing {
  name: string;
  count: number;
  p50: number;
  p99: number;
  /** In one answer. */
  rows?: number;
  perSecond?: number;
}

export const MACHINE = `Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}`;

export const bearer = ({ key }: Client): Record<string, string> => ({ authorization: `Bearer ${key}` });

export async function bodyOf(answer: Promise<Answered>): Promise<Answered["body"]> {
  const { status, text, body } = await answer;
  if (status >= 300) throw new Error(`The gateway answered ${status}: ${text.slice(0, 500)}`);
  return body;
}

/** `paths` are by name. Every answer must be the same as the first. */
export async function timeReads(
  gateway: Running,
  reader: Client,
  paths: Record<string, string>,
  seconds: number,
): Promise<Timing[]> {
  const timings: Timing[] = [];
  for (const [name, path] of Object.entries(paths)) {
    const body = await bodyOf(reader.get(path));
    const first = JSON.stringify(body);
    const check = (text: string): void => {
      if (text !== first) throw new Error(`The answer to ${path} changed: ${text.slice(0, 500)}`);
    };
    const load = { connections: 1, next: () => ({ path, headers: bearer(reader) }), check };
    await measure(gateway, { ...load, seconds: seconds / 4 });
    const { count, p50, p99 } = await measure(gateway, { ...load, seconds });
    timings.push({ name, count, p50, p99, rows: (body.items ?? body.buckets ?? [body]).length });
  }
  return timings;
}

export function printTimings(heading: string, timings: Timing[]): void {
  console.log(`\n${MACHINE}, ${heading}\n`);
  console.log(
    table(timings, {
      request: ({ name }) => name,
      rows: ({ rows }) => rows,
      samples: ({ count }) => count,
      "p50 ms": ({ p50 }) => p50.toFixed(1),
      "p99 ms": ({ p99 }) => p99.toFixed(1),
      ...(timings.some(({ perSecond }) => perSecond) && { "req/s": ({ perSecond }) => perSecond?.toFixed(0) }),
    }),
  );
}
