// Wakes those who wait for holds to change. A wake-up is only a hint: waiters read the database, and also poll it.

import type { Bus } from "../store/bus.ts";

const CHANNEL = "approvals";
const POLL_MS = 500;

export interface Watch {
  /** Resolves at the next hint, or at once after one that came since the last call, or after a short time. */
  next(atMostMs?: number): Promise<void>;
  /** Makes `next` resolve now. */
  wake(): void;
  close(): void;
}

export class HoldNotifier {
  readonly #bus: Bus;
  readonly #watchers = new Map<string, Set<() => void>>();
  #unsent = new Set<string>();
  #draining = false;

  constructor(bus: Bus) {
    this.#bus = bus;
    bus.subscribe(CHANNEL, (message) => {
      for (const topic of JSON.parse(message) as string[]) {
        for (const wake of this.#watchers.get(topic) ?? []) wake();
      }
    });
  }

  /** True once the gateway is shutting down, when nobody should wait on. */
  get draining(): boolean {
    return this.#draining;
  }

  drain(): void {
    this.#draining = true;
    for (const watchers of this.#watchers.values()) for (const wake of watchers) wake();
  }

  /** Call it after the commit. New holds need no ids, since nobody waits on them yet. */
  announce(tenant: string, ids: readonly string[] = []): void {
    if (this.#unsent.size === 0) setImmediate(() => this.#send());
    this.#unsent.add(tenant);
    for (const id of ids) this.#unsent.add(`${tenant}\n${id}`);
  }

  /** Of those holds, or of any in the tenant. */
  watch(tenant: string, ids?: readonly string[]): Watch {
    const topics = ids?.map((id) => `${tenant}\n${id}`) ?? [tenant];
    let hinted = false;
    let resume: (() => void) | undefined;
    const wake = (): void => {
      hinted = true;
      resume?.();
    };
    for (const topic of topics) this.#watchers.set(topic, (this.#watchers.get(topic) ?? new Set()).add(wake));
    return {
      wake,
      async next(atMostMs = POLL_MS) {
        if (!hinted) {
          let timer: NodeJS.Timeout | undefined;
          await new Promise<void>((resolve) => {
            resume = resolve;
            // All poll at the same moments, so that they share a query.
            timer = setTimeout(resolve, Math.min(atMostMs, POLL_MS - (Date.now() % POLL_MS)));
          });
          clearTimeout(timer);
        }
        hinted = false;
      },
      close: () => {
        for (const topic of topics) {
          const watchers = this.#watchers.get(topic);
          if (watchers?.delete(wake) && watchers.size === 0) this.#watchers.delete(topic);
        }
      },
    };
  }

  /** By tenant, the holds that are watched by their ids. */
  watched(): Map<string, string[]> {
    const watched = new Map<string, string[]>();
    for (const topic of this.#watchers.keys()) {
      const [tenant = "", id] = topic.split("\n");
      if (id && !watched.get(tenant)?.push(id)) watched.set(tenant, [id]);
    }
    return watched;
  }

  #send(): void {
    this.#bus.publish(CHANNEL, JSON.stringify([...this.#unsent]));
    this.#unsent = new Set();
  }
}
