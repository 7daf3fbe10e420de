// Runs a few pieces of work at a time. Lanes take turns, so a long queue in one hardly delays another.

interface Waiting {
  start(): void;
  reject(error: unknown): void;
}

interface Lane {
  running: number;
  queue: Waiting[];
}

export class FairSemaphore {
  readonly #perLane: number;
  /** In the order in which they are served. */
  readonly #lanes = new Map<string, Lane>();
  #free: number;
  waiting = 0;

  constructor({ total, perLane }: { total: number; perLane: number }) {
    this.#free = total;
    this.#perLane = perLane;
  }

  async run<T>(name: string, work: () => Promise<T> | T): Promise<T> {
    const lane = this.#lanes.get(name) ?? { running: 0, queue: [] };
    this.#lanes.set(name, lane);
    await new Promise<void>((start, reject) => {
      lane.queue.push({ start, reject });
      this.waiting++;
      this.#startNext();
    });
    try {
      return await work();
    } finally {
      this.#free++;
      lane.running--;
      this.#lanes.delete(name);
      if (lane.running > 0 || lane.queue.length > 0) this.#lanes.set(name, lane);
      this.#startNext();
    }
  }

  /** Refuses the work that has not begun: in that lane, or in all. */
  rejectWaiting(error: unknown, only?: string): void {
    for (const [name, { queue, running }] of this.#lanes) {
      if (name !== (only ?? name)) continue;
      this.waiting -= queue.length;
      for (const { reject } of queue.splice(0)) reject(error);
      if (running === 0) this.#lanes.delete(name);
    }
  }

  #startNext(): void {
    if (this.#free === 0) return;
    for (const lane of this.#lanes.values()) {
      const next = lane.running < this.#perLane && lane.queue.shift();
      if (!next) continue;
      this.#free--;
      this.waiting--;
      lane.running++;
      next.start();
      return;
    }
  }
}
