// The database's time, for values that must be known before the statement that stores them.
// Whatever expires is compared with the database's clock, so this machine's own must not set it.

import { sql } from "drizzle-orm";
import type { Db } from "./database.ts";

export class Clock {
  readonly #db: Db;
  /** The database's time less the process's steady timer, which no change to the system's date moves. */
  #offset = Number.NEGATIVE_INFINITY;

  private constructor(db: Db) {
    this.#db = db;
  }

  static async open(db: Db): Promise<Clock> {
    const clock = new Clock(db);
    await clock.sync();
    return clock;
  }

  /** Call it often, to follow a database whose clock is set or that fails over. */
  async sync(): Promise<void> {
    const sent = performance.now();
    const { rows } = await this.#db.execute(sql`select extract(epoch from clock_timestamp())::float8 * 1000 as ms`);
    const read = Number(rows[0]?.ms);
    // The earliest time that fits the reading, so that nothing expires late. A slow reading spoils no better one.
    const earliest = read - performance.now();
    if (this.#offset < earliest || this.#offset > read - sent) this.#offset = earliest;
  }

  now(): Date {
    return this.at(performance.now());
  }

  /** `reading` is one of `performance.now()`. */
  at(reading: number): Date {
    return new Date(reading + this.#offset);
  }
}

export const secondsAfter = (time: Date, seconds: number): Date => new Date(time.getTime() + seconds * 1000);
