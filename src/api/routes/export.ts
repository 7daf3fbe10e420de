// The whole ledger of a tenant, for auditors.

import { Readable } from "node:stream";
import { EXPORT_TYPE, ExportLine } from "../../receipts/checkpoint.ts";
import { exportLedger } from "../../receipts/export.ts";
import type { Signer } from "../../receipts/signer.ts";
import type { Db } from "../../store/database.ts";
import { type Route, route } from "../route.ts";

const STALLED_MS = 120_000;

export function exportRoute({ db, signer }: { db: Db; signer: Signer }): Route {
  return route({
    method: "GET",
    path: "/v1/receipts/export",
    summary: "Export the ledger as JSON lines, which end with a signed checkpoint",
    roles: ["auditor"],
    media: { type: EXPORT_TYPE, line: ExportLine },
    async handle({ caller, reply }) {
      const texts = await exportLedger(db, signer, caller.tenant);
      reply.raw.setTimeout(STALLED_MS, () => reply.raw.destroy());
      reply
        .type(EXPORT_TYPE)
        .header("cache-control", "no-store")
        .send(Readable.from(texts, { objectMode: false }));
    },
  });
}
