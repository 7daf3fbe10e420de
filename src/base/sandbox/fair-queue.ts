// Fair queueing by time. A lane is one principal's jobs, and the lane that has had the least of the worker goes first.

interface Lane<Job> {
  jobs: Job[];
  /** Where the lane stands on the clock. */
  spentMs: number;
}

const MAX_BATCH = 512;

export class FairQueue<Job extends { lane: string }> {
  readonly #lanes = new Map<string, Lane<Job>>();
  /** The time that a lane would have had, had all been served evenly. A new lane starts here. */
  #clockMs = 0;

  get isEmpty(): boolean {
    return this.#lanes.size === 0;
  }

  add(job: Job): void {
    const lane = this.#lanes.get(job.lane);
    if (lane) lane.jobs.push(job);
    else this.#lanes.set(job.lane, { jobs: [job], spentMs: this.#clockMs });
  }

  /** The jobs to run next, in order, from the lanes within `leadMs` of the least served. They stay queued. */
  next(leadMs: number): Job[] {
    const lanes = [...this.#lanes.values()].sort((a, b) => a.spentMs - b.spentMs);
    const leastMs = lanes[0]?.spentMs ?? 0;
    this.#clockMs = Math.max(this.#clockMs, leastMs);
    const batch: Job[] = [];
    for (const { jobs, spentMs } of lanes) {
      if (spentMs > leastMs + leadMs || batch.length === MAX_BATCH) break;
      batch.push(...jobs.slice(0, MAX_BATCH - batch.length));
    }
    return batch;
  }

  /** Removes the lanes that match, and answers with their jobs. */
  remove(matches: (lane: string) => boolean): Job[] {
    const removed = [...this.#lanes].filter(([name]) => matches(name));
    for (const [name] of removed) this.#lanes.delete(name);
    return removed.flatMap(([, { jobs }]) => jobs);
  }

  /** Removes the job at the head of a lane, and charges the lane for it. */
  finish(name: string, tookMs: number): void {
    const lane = this.#lanes.get(name);
    if (!lane) return;
    lane.jobs.shift();
    lane.spentMs += tookMs;
    // Counting one lane more keeps a lane that ran alone behind those that arrived meanwhile.
    this.#clockMs += tookMs / (this.#lanes.size + 1);
    if (lane.jobs.length === 0) this.#lanes.delete(name);
  }
}
