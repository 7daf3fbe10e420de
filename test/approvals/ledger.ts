// The claims of a gateway's ledger, once its export has verified.

import { Readable } from "node:stream";
import { decodeJwt } from "jose";
import { expect } from "vitest";
import { TrustedKeys } from "../../src/receipts/verify.ts";
import { auditExport } from "../../src/workbench/ledger/audit.ts";
import { linesOf } from "../../src/workbench/ledger/read.ts";
import { Replays } from "../../src/workbench/ledger/replays.ts";
import { exportOf } from "../receipts/export-ledger.ts";

export async function verifiedLedger(admin) {
  const keys = new TrustedKeys((await admin.get("/.well-known/jwks.json")).body, "keys");
  const [text, replays] = [await exportOf(admin), new Replays(5000)];
  const lines = () => linesOf(Readable.from([Buffer.from(text)]));
  expect((await auditExport(lines(), { keys, replays }).finally(() => replays.close())).problems).toEqual([]);
  const claims = [];
  for await (const { value } of lines()) if (value.type === "entry") claims.push(decodeJwt(value.jws));
  return claims;
}
