// Counts the outcomes that are evidence for an action in a context.

import { sql } from "drizzle-orm";
import type { Outcomes } from "../../base/verdict.ts";
import { batched } from "../../store/batch.ts";
import type { Bus } from "../../store/bus.ts";
import { BriefCache } from "../../store/cache.ts";
import type { Db } from "../../store/database.ts";
import { outcomesOf } from "./interval.ts";

const WINDOW = 200;

export class Tally {
  readonly #cache: BriefCache<Outcomes>;
  readonly #load: (evidenceKey: string) => Promise<Outcomes>;

  constructor(db: Db, bus: Bus) {
    this.#cache = new BriefCache(bus, "evidence");
    this.#load = batched(async (evidenceKeys: string[]) => {
      const { rows } = await db.execute<{ evaluated: number; successes: number }>(sql`
        select counts.* from unnest(${sql.param(evidenceKeys)}::text[]) with ordinality as wanted (key, position),
        lateral (
          select count(*)::int as evaluated, (count(*) filter (where success))::int as successes from (
            select success from outcomes where evidence_key = wanted.key
            order by decided_at desc, decision_id desc limit ${WINDOW}
          ) as latest
        ) as counts
        order by wanted.position`);
      return rows.map(({ evaluated, successes }) => outcomesOf(evaluated, successes));
    });
  }

  of(evidenceKey: string, fresh: boolean): Promise<Outcomes> {
    return fresh ? this.#load(evidenceKey) : this.#cache.get(evidenceKey, () => this.#load(evidenceKey));
  }

  forget(evidenceKey: string): void {
    this.#cache.forget(evidenceKey);
  }
}
