// Tells whether the database is away, for the few requests that go on without it.

import { setTimeout as delay } from "node:timers/promises";
import type { Db } from "./database.ts";
import { asStoreError } from "./failure.ts";

/** How long work may take before the database is asked whether it is there, and how long it then has to answer. */
const PATIENCE_MS = 1000;

/** Gives the result of `work`, or of `otherwise` if the database is away. */
export type UnlessAway = <T>(work: () => Promise<T>, otherwise: () => T | Promise<T>) => Promise<T>;

/** For a request that fails with the database. */
export const needsStore: UnlessAway = (work) => work();

export class Availability {
  readonly #db: Db;
  #away = false;
  #probing: Promise<void> | undefined;

  constructor(db: Db) {
    this.#db = db;
  }

  get away(): boolean {
    return this.#away;
  }

  /** Slow work is waited for as long as the database answers. Work that is given up may still take effect. */
  readonly unlessAway: UnlessAway = async (work, otherwise) => {
    if (this.#away) return otherwise();
    let timer: NodeJS.Timeout | undefined;
    const gone = new Promise<undefined>((resolve) => {
      timer = setInterval(() => this.probe().then(() => this.#away && resolve(undefined)), PATIENCE_MS);
    });
    const working = work().then(
      (value) => ({ value }),
      (error: unknown) => {
        if (asStoreError(error)?.code !== "store_unavailable") throw error;
        void this.probe();
        return undefined;
      },
    );
    const done = await Promise.race([working, gone]).finally(() => clearInterval(timer));
    return done ? done.value : otherwise();
  };

  /** Call it now and then while the database is away. Never rejects. */
  probe(): Promise<void> {
    const answers = (): Promise<boolean> =>
      this.#db.$client.query("select 1").then(
        () => {
          this.#away = false;
          return true;
        },
        () => false,
      );
    this.#probing ??= Promise.race([answers(), delay(PATIENCE_MS, false, { ref: false })]).then((answered) => {
      this.#away = !answered;
      this.#probing = undefined;
    });
    return this.#probing;
  }
}
