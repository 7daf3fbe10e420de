// Where an export comes from: a file or a gateway.

import { createReadStream } from "node:fs";
import { CountersignError, messageOf } from "../../base/errors.ts";
import type { ByteStream } from "../../receipts/lines.ts";
import { connect, type RemoteOptions } from "../remote.ts";

const SILENCE_MS = 60_000;

export async function* fileBytes(path: string): ByteStream {
  try {
    yield* path === "-" ? process.stdin : createReadStream(path);
  } catch (cause) {
    throw new CountersignError("invalid_setting", `Cannot read ${path}: ${messageOf(cause)}`);
  }
}

export async function* gatewayBytes(options: Pick<RemoteOptions, "url">): ByteStream {
  const client = await connect(options);
  const connection = new AbortController();
  const watch = (): NodeJS.Timeout => setTimeout(() => connection.abort(new Error("it fell silent")), SILENCE_MS);
  let silence = watch();
  try {
    const { body } = await client.open("GET", "/v1/receipts/export", { signal: connection.signal });
    for await (const chunk of body as unknown as ByteStream) {
      clearTimeout(silence);
      yield chunk;
      silence = watch();
    }
  } catch (error) {
    if (error instanceof CountersignError) throw error;
    throw new CountersignError("gateway_unreachable", `The export from ${client.url} broke off: ${messageOf(error)}.`);
  } finally {
    clearTimeout(silence);
    connection.abort();
  }
}
