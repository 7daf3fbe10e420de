// The body of a request with no key. The server reads none, so a route that needs one takes a small one itself.

import type { FastifyRequest } from "fastify";
import { CountersignError } from "../base/errors.ts";

export async function readOpenBody({ raw }: FastifyRequest, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const chunk of raw.iterator({ destroyOnReturn: false })) {
      bytes += chunk.length;
      if (bytes > maxBytes) break;
      chunks.push(chunk);
    }
  } catch (cause) {
    throw new CountersignError("bad_request", "The body broke off.", { cause });
  }
  if (bytes <= maxBytes) return Buffer.concat(chunks);
  raw.resume();
  throw new CountersignError("limit_exceeded", `The body is larger than ${maxBytes} bytes.`);
}
