// Streams a tenant's ledger, chain by chain, a page at a time. It judges nothing: a damaged row is sent as it is.

import { and, asc, between, desc, eq, gt, lt, lte, sql } from "drizzle-orm";
import { decodeJwt } from "jose";
import { LRUCache } from "lru-cache";
import { digestOf } from "../base/json/canonical.ts";
import type { Db } from "../store/database.ts";
import { ledger } from "../store/schema/receipts.ts";
import { storedBundle } from "./bundles.ts";
import {
  BUNDLES_KEPT,
  CHECKPOINT_TYPE,
  type Checkpoint,
  ContentDigest,
  type EntryLine,
  type ExportLine,
  type Head,
} from "./checkpoint.ts";
import { entryBytes, entryInput } from "./rows.ts";
import type { Signer } from "./signer.ts";

const PAGE_ROWS = 500;
export const EXPORT_PAGE_BYTES = 2 * 1024 * 1024;

/** One step down the index for each chain, where a `group by` would read every entry. Oldest first. */
async function headsOf(db: Db, tenant: string): Promise<Head[]> {
  const heads: Head[] = [];
  for (;;) {
    const after = heads.at(-1)?.chain;
    const [last] = await db
      .select({ chain: ledger.chain, seq: ledger.seq, jws: ledger.jws })
      .from(ledger)
      .where(and(eq(ledger.tenant, tenant), after === undefined ? undefined : lt(ledger.chain, after)))
      .orderBy(desc(ledger.chain), desc(ledger.seq))
      .limit(1);
    if (!last) return heads.reverse();
    heads.push({ chain: last.chain, seq: last.seq, digest: digestOf(last.jws) });
  }
}

async function* pagesOf(db: Db, tenant: string, head: Head): AsyncGenerator<EntryLine[]> {
  const inChain = and(eq(ledger.tenant, tenant), eq(ledger.chain, head.chain));
  for (let sent = 0; ; ) {
    const sizes = await db
      .select({ seq: ledger.seq, bytes: entryBytes })
      .from(ledger)
      .where(and(inChain, gt(ledger.seq, sent), lte(ledger.seq, head.seq)))
      .orderBy(asc(ledger.seq))
      .limit(PAGE_ROWS);
    let total = 0;
    const full = sizes.find((size) => {
      total += size.bytes;
      return total > EXPORT_PAGE_BYTES;
    });
    const last = full ?? sizes.at(-1);
    if (!last) return;
    const rows = await db
      .select({ jws: ledger.jws, details: sql<string | null>`${ledger.details}`, input: entryInput })
      .from(ledger)
      .where(and(inChain, between(ledger.seq, sent + 1, last.seq)))
      .orderBy(asc(ledger.seq));
    yield rows.map((row) => ({ type: "entry", ...row }));
    sent = last.seq;
  }
}

/** The bundle that a replay of the entry needs. */
function bundleNeededBy({ jws, input }: EntryLine): string | undefined {
  try {
    return input === null ? undefined : String(decodeJwt(jws).bundle_digest);
  } catch {
    return undefined;
  }
}

/** Nothing is read until the text before it has been taken, and no connection is held in between. */
export async function exportLedger(db: Db, signer: Signer, tenant: string): Promise<AsyncIterable<string>> {
  const iat = Math.floor(Date.now() / 1000);
  const heads = await headsOf(db, tenant);
  const content = new ContentDigest();
  const sent = new LRUCache<string, true>({ max: BUNDLES_KEPT });
  const written = (line: ExportLine): string => {
    const text = JSON.stringify(line);
    content.add(text);
    return `${text}\n`;
  };

  async function* texts(): AsyncGenerator<string> {
    yield written({ type: "export", version: 1, tenant, entries: heads.reduce((sum, { seq }) => sum + seq, 0) });
    for (const head of heads) {
      for await (const page of pagesOf(db, tenant, head)) {
        let text = "";
        for (const entry of page) {
          const digest = bundleNeededBy(entry);
          if (digest !== undefined && !sent.get(digest)) {
            sent.set(digest, true);
            const archive_base64 = (await storedBundle(db, digest))?.toString("base64");
            if (archive_base64) {
              yield text + written({ type: "bundle", digest, archive_base64 });
              text = "";
            }
          }
          text += written(entry);
        }
        yield text;
      }
    }
    const checkpoint: Checkpoint = { tenant, iat, heads, content_digest: content.value };
    yield written({ type: "checkpoint", jws: signer.sign(CHECKPOINT_TYPE, checkpoint) });
  }
  return texts();
}
