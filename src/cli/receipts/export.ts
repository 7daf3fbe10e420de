// `countersign receipts export`

import { pipeline } from "node:stream/promises";
import { CountersignError } from "../../base/errors.ts";
import { counted } from "../../base/text.ts";
import { linesOf } from "../../workbench/ledger/read.ts";
import { printJson } from "../output.ts";
import type { RemoteOptions } from "../remote.ts";
import { replaceFile } from "../replace.ts";
import { gatewayBytes, withProgress } from "./source.ts";

export async function exportReceipts(options: RemoteOptions & { out?: string }): Promise<void> {
  let entries = 0;
  async function* texts(): AsyncGenerator<string> {
    let whole = false;
    for await (const { text, value } of withProgress("Exported", linesOf(gatewayBytes(options)))) {
      if (value?.type === "entry") entries++;
      whole = value?.type === "checkpoint";
      yield `${text}\n`;
    }
    if (!whole) throw new CountersignError("gateway_unreachable", "The export broke off before its checkpoint.");
  }

  const { out, json } = options;
  if (out === undefined || out === "-") {
    if (process.stdout.isTTY) throw new CountersignError("invalid_setting", "Give --out FILE, or pipe the export.");
    return pipeline(texts, process.stdout).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") throw error;
    });
  }
  // It holds the arguments of calls, so only its owner may read it.
  await replaceFile(out, texts(), 0o600);
  if (json) printJson({ file: out, entries });
  else console.log(`Exported ${counted(entries, "entry", "entries")} to ${out}`);
}
