// A Bloom filter of the scopes that have rows in some table, so that the others cost no query.

import { gt } from "drizzle-orm";
import type { PgColumn, PgTable } from "drizzle-orm/pg-core";
import type { Db } from "../../store/database.ts";

/** One MiB. With a million scopes, three in a hundred empty ones cost a query. */
const BITS = 2 ** 23;
const HASHES = 3;
export const SCAN_STEP = 5000;

/** Gives the key of every scope that has rows, a page at a time. */
export type ScopeScan = () => AsyncIterable<string[]>;

const bitOf = (key: string, number: number): number =>
  Number.parseInt(key.slice(6 * number, 6 * number + 6), 16) % BITS;

export class Presence {
  readonly #bits = new Uint8Array(BITS / 8);
  readonly #scan: ScopeScan;
  #state: "unknown" | "scanning" | "known" = "unknown";
  #scans = 0;

  constructor(scan: ScopeScan) {
    this.#scan = scan;
  }

  mayHold(key: string): boolean {
    if (this.#state === "unknown") this.#fill();
    if (this.#state !== "known") return true;
    for (let number = 0; number < HASHES; number++) {
      const bit = bitOf(key, number);
      if (!((this.#bits[bit >> 3] as number) & (1 << (bit & 7)))) return false;
    }
    return true;
  }

  add(key: string): void {
    for (let number = 0; number < HASHES; number++) {
      const bit = bitOf(key, number);
      this.#bits[bit >> 3] = (this.#bits[bit >> 3] as number) | (1 << (bit & 7));
    }
  }

  /** Until the scan ends, every scope may hold something. */
  reset(): void {
    this.#fill();
  }

  async #fill(): Promise<void> {
    const scan = ++this.#scans;
    this.#state = "scanning";
    try {
      for await (const keys of this.#scan()) for (const key of keys) this.add(key);
      if (scan === this.#scans) this.#state = "known";
    } catch {
      // The next request tries again, and its own query reports the failure.
      if (scan === this.#scans) this.#state = "unknown";
    }
  }
}

export async function* scopesIn(db: Db, table: PgTable & { scope: PgColumn }): AsyncIterable<string[]> {
  for (let after = ""; ; ) {
    const query = db.select({ key: table.scope }).from(table).where(gt(table.scope, after));
    const keys = (await query.orderBy(table.scope).limit(SCAN_STEP)).map(({ key }) => key as string);
    yield keys;
    if (keys.length < SCAN_STEP) return;
    after = keys.at(-1) as string;
  }
}
