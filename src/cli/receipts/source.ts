// Where an export comes from: a file or a gateway.

import { createReadStream } from "node:fs";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import type { ByteStream } from "../../receipts/lines.ts";
import type { Line } from "../../workbench/ledger/read.ts";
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

/** On standard error: one line that is redrawn on a terminal, and a new line now and then in a log. */
export async function* withProgress(verb: string, lines: AsyncIterable<Line>): AsyncGenerator<Line> {
  const { stderr } = process;
  const [pauseMs, clear, end] = stderr.isTTY ? [100, "\r\x1b[K", ""] : [5000, "", "\n"];
  let total = 0;
  let done = 0;
  let shownAt = performance.now();
  try {
    for await (const line of lines) {
      if (line.value?.type === "export") total = line.value.entries;
      if (line.value?.type === "entry") done++;
      if (performance.now() - shownAt > pauseMs) {
        stderr.write(`${clear}${verb} ${done.toLocaleString("en")} of ${counted(total, "entry", "entries")}${end}`);
        shownAt = performance.now();
      }
      yield line;
    }
  } finally {
    stderr.write(clear);
  }
}
