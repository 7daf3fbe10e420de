// Counts the outcomes that are evidence for an action in a context.

import { sql } from "drizzle-orm";
import type { Outcomes } from "../../base/verdict.ts";
import { batched } from "../../store/batch.ts";
import type { Bus } from "../../store/bus.ts";
import { BriefCache } from "../../store/cache.ts";
import type { Db } from "../../store/database.ts";

const WINDOW = 200;
const Z_95 = 1.959963984540054;

/** With the lower end of the 95% Wilson interval. */
export function outcomesOf(evaluated: number, successes: number): Outcomes {
  const spread = Z_95 * Math.sqrt((successes * (evaluated - successes)) / evaluated + Z_95 ** 2 / 4);
  const bound = successes === 0 ? 0 : (successes + Z_95 ** 2 / 2 - spread) / (evaluated + Z_95 ** 2);
  return { evaluated, successes, failures: evaluated - successes, success_lower_bound: bound };
}

export const NO_OUTCOMES = outcomesOf(0, 0);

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
