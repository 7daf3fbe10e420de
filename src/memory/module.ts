// Builds the memory module's parts, and runs its background work.

import type { Log } from "../base/log.ts";
import type { Meters } from "../base/meters.ts";
import type { Settings } from "../base/settings/settings.ts";
import type { Bus } from "../store/bus.ts";
import type { Clock } from "../store/clock.ts";
import type { Database } from "../store/database.ts";
import { PeriodicJobs } from "../store/periodic-jobs.ts";
import type { Upstream } from "../upstream/upstream.ts";
import { Embeddings } from "./embeddings.ts";
import { Erasures } from "./erasures.ts";
import { Feedback } from "./feedback.ts";
import { ChatHistory } from "./history.ts";
import { Jobs, LEASE_SECONDS } from "./learning/jobs.ts";
import { Learner } from "./learning/learner.ts";
import { Memories } from "./memories.ts";
import type { Owner } from "./memory.ts";
import { LoggedOutcomes } from "./outcomes.ts";
import { Recaller } from "./recall/recaller.ts";
import { Retriever } from "./retriever.ts";
import { MemoryChangeLog } from "./state/changes.ts";
import { Indexes } from "./state/indexes.ts";

export interface MemoryModule {
  memories: Memories;
  indexes: Indexes;
  embeddings: Embeddings;
  retriever: Retriever;
  recaller: Recaller;
  feedback: Feedback;
  history: ChatHistory;
  jobs: Jobs;
  learner: Learner;
  erasures: Erasures;
  /** Memories, facts, feedback, history and jobs. Answers with the number of current memories erased. */
  erase(owner: Owner): Promise<number>;
  close(): Promise<void>;
}

interface Deps {
  database: Database;
  clock: Clock;
  bus: Bus;
  upstream: Upstream;
  settings: Pick<Settings, "memory" | "retention">;
  log: Log;
  meters: Meters;
}

const POLL_SECONDS = 0.3;
const SWEEP_SECONDS = 60;

export async function openMemory({
  database,
  clock,
  bus,
  upstream,
  settings: all,
  log,
  meters,
}: Deps): Promise<MemoryModule> {
  const { memory: settings, retention } = all;
  const stop = new AbortController();
  const changes = new MemoryChangeLog(database, bus);
  const shared = { db: database.db, bus, upstream, settings, log, changes, stopping: stop.signal };
  const indexes = new Indexes(shared);
  const embeddings = new Embeddings(shared);
  const erasures = new Erasures({ ...shared, clock });
  const feedback = new Feedback(shared);
  const outcomes = new LoggedOutcomes(shared);
  const jobs = new Jobs(shared);
  const history = new ChatHistory(database.db, retention.history_days);
  const memories = new Memories({ ...shared, embeddings });
  const retriever = new Retriever({ indexes, embeddings, settings });
  const recaller = new Recaller({ indexes, retriever, feedback, outcomes, settings });
  const learner = new Learner({ ...shared, jobs, indexes, retriever, embeddings, erasures, meters });
  await changes.catchUp();

  const periodic = new PeriodicJobs(log);
  periodic.every(POLL_SECONDS, "follow changes to memory", changes.catchUp);
  periodic.every(POLL_SECONDS, "announce outcomes", () => outcomes.announce());
  periodic.every(POLL_SECONDS, "start learning jobs", learner.poll);
  periodic.every(LEASE_SECONDS / 4, "renew learning jobs", () => learner.renew());
  if (settings.embedding_model !== undefined) periodic.every(1, "embed memories", () => embeddings.backfill());
  periodic.every(SWEEP_SECONDS, "sweep memory", async () => {
    await changes.sweep();
    const more = [
      await jobs.sweep(retention.job_days),
      await history.sweep(),
      await memories.sweep(retention.history_days),
    ];
    return more.includes(true);
  });

  return {
    ...{ memories, indexes, embeddings, retriever, recaller, feedback, history, jobs, learner, erasures },
    async erase(owner) {
      // In this order, so that nothing which is still running can write after the last step.
      await erasures.announce(owner);
      await jobs.erase(owner);
      const erased = await memories.erase(owner);
      // A request that began meanwhile may have read some of those memories.
      await erasures.announce(owner);
      await jobs.erase(owner);
      await history.erase(owner);
      return erased;
    },
    async close() {
      stop.abort();
      await periodic.close();
      await learner.close();
      // If the database is away, the other replicas learn of these outcomes with the next one.
      await outcomes.announce().catch(() => {});
    },
  };
}
