// Receipts, the export of a tenant's whole ledger, and the keys that verify them.

import { Readable } from "node:stream";
import { Type } from "@sinclair/typebox";
import { readStory, Story } from "../../approvals/story.ts";
import { notFound } from "../../base/errors.ts";
import { AnyObject, Closed } from "../../base/json/shape.ts";
import { type Caller, hasRole } from "../../identity/caller.ts";
import { protocolOf } from "../../protocols/protocols.ts";
import { EXPORT_TYPE, ExportLine } from "../../receipts/checkpoint.ts";
import { EXPORT_PAGE_BYTES, exportLedger } from "../../receipts/export.ts";
import type { PublicKeys } from "../../receipts/jwks.ts";
import { Receipt, type ReceiptRow, receiptOf } from "../../receipts/receipt.ts";
import {
  CountQuery,
  countVerdicts,
  listReceipts,
  ReceiptQuery,
  receiptRow,
  VerdictCounts,
} from "../../receipts/search.ts";
import type { Signer } from "../../receipts/signer.ts";
import { readTail, TailPage, TailQuery } from "../../receipts/tail.ts";
import type { Db } from "../../store/database.ts";
import { PageOf } from "../../store/page.ts";
import { type Route, route } from "../route.ts";

function exportRoute({ db, signer }: { db: Db; signer: Signer }): Route {
  return route({
    method: "GET",
    path: "/v1/receipts/export",
    summary: "Export the ledger as JSON lines, which end with a signed checkpoint",
    roles: ["auditor"],
    media: { type: EXPORT_TYPE, line: ExportLine },
    async handle({ caller, request, reply }) {
      request.reservation?.grow(EXPORT_PAGE_BYTES);
      const texts = await exportLedger(db, signer, caller.tenant);
      reply
        .type(EXPORT_TYPE)
        .header("cache-control", "no-store")
        .send(Readable.from(texts, { objectMode: false }));
    },
  });
}

/** An approver reads only the receipts of holds. */
async function readableRow(db: Db, reader: Caller, id: string): Promise<ReceiptRow> {
  const row = await receiptRow(db, reader.tenant, id);
  if (row && (row.outcome !== "delivered" || hasRole(reader, "auditor"))) return row;
  throw notFound("receipt", id);
}

export function receiptRoutes({ db, signer, publicKeys }: { db: Db; signer: Signer; publicKeys: PublicKeys }): Route[] {
  return [
    route({
      method: "GET",
      path: "/v1/receipts",
      summary: "Search receipts",
      roles: ["auditor"],
      query: ReceiptQuery,
      answers: PageOf(Receipt),
      handle: ({ caller, query }) => listReceipts(db, caller.tenant, query, protocolOf),
    }),
    route({
      method: "GET",
      path: "/v1/receipts/counts",
      summary: "Count verdicts over time, and outcomes",
      roles: ["auditor"],
      query: CountQuery,
      answers: VerdictCounts,
      handle: ({ caller, query }) => countVerdicts(db, caller.tenant, query),
    }),
    route({
      method: "GET",
      path: "/v1/receipts/tail",
      summary: "Read the ledger's entries after a cursor, with no gap or repeat",
      roles: ["auditor"],
      query: TailQuery,
      answers: TailPage,
      handle: ({ caller, query }) => readTail(db, caller.tenant, query),
    }),
    exportRoute({ db, signer }),
    route({
      method: "GET",
      path: "/v1/receipts/:id",
      summary: "Read a receipt",
      roles: ["auditor", "approver"],
      answers: Receipt,
      handle: async ({ caller, id }) => receiptOf(await readableRow(db, caller, id), protocolOf),
    }),
    route({
      method: "GET",
      path: "/v1/receipts/:id/story",
      summary: "Read what became of a receipt's call: its votes, release and result",
      roles: ["auditor", "approver"],
      answers: Story,
      handle: async ({ caller, id }) => readStory(db, await readableRow(db, caller, id)),
    }),
    route({
      method: "GET",
      path: "/.well-known/jwks.json",
      summary: "Every public key that has signed for this store, unless it is distrusted",
      roles: "open",
      answers: Closed({ keys: Type.Array(AnyObject()) }),
      handle: () => publicKeys.jwks(),
    }),
  ];
}
