// Runs learning jobs: claims them, keeps their leases, and retries those that fail.

import { and, eq, gt, inArray, isNull, or } from "drizzle-orm";
import { CountersignError } from "../../base/errors.ts";
import { retryAfterSeconds } from "../../base/http/retry-after.ts";
import type { Log } from "../../base/log.ts";
import type { Meters } from "../../base/meters.ts";
import type { MemorySettings } from "../../base/settings/memory.ts";
import { batched } from "../../store/batch.ts";
import type { Db } from "../../store/database.ts";
import { asStoreError } from "../../store/failure.ts";
import { memories } from "../../store/schema/memory.ts";
import type { Upstream } from "../../upstream/upstream.ts";
import type { Embeddings } from "../embeddings.ts";
import type { Erasures } from "../erasures.ts";
import type { Memory } from "../memory.ts";
import { refuseCoincidences } from "../recall/relevance.ts";
import type { Retriever } from "../retriever.ts";
import type { MemoryChangeLog, MemoryLogEntry } from "../state/changes.ts";
import type { Indexes } from "../state/indexes.ts";
import type { MemoryRow } from "../state/rows.ts";
import { scopeOf } from "../state/rows.ts";
import { rowOf, statedAt, supersede } from "../state/write.ts";
import { ExtractionError, Extractor, TokenCapError } from "./extract.ts";
import { finishJob, type Job, type Jobs } from "./jobs.ts";
import { type LearnableTurn, tellsOfUser } from "./turn.ts";

const MAX_REPLACED = 100;
const KNOWN_FACTS = 100;
/** Of the related memories, and of the latest. */
const KNOWN_MEMORIES = 10;
/** How long a job waits out a rate limit without using up attempts, and the longest `Retry-After` that it heeds. */
const MAX_WAIT_SECONDS = 3600;

/** The memories of the fact's scope that it names or shares a key with, and all that have replaced those since. */
async function rivalsOf(tx: Db, fact: MemoryRow, replaces: string[]): Promise<MemoryRow[]> {
  const named = replaces.filter((id) => /^mem_[0-9a-f]{32}$/.test(id)).slice(0, MAX_REPLACED);
  const recent = or(isNull(memories.retired_at), gt(memories.retired_at, fact.occurred_at));
  const sameKey = fact.profile_key === null ? undefined : and(eq(memories.profile_key, fact.profile_key), recent);
  const rivals = new Map<string, MemoryRow>();
  for (let which = or(inArray(memories.id, named), sameKey); which; ) {
    const found = await tx
      .select()
      .from(memories)
      .where(and(eq(memories.scope, fact.scope), which));
    for (const rival of found) rivals.set(rival.id, rival);
    const successors = found.flatMap(({ superseded_by: id }) => (id === null || rivals.has(id) ? [] : [id]));
    which = successors.length > 0 ? inArray(memories.id, successors) : undefined;
  }
  return [...rivals.values()];
}

/** Answers with the ids of the facts that were written. */
async function settleFacts(
  tx: Db,
  changes: MemoryLogEntry[],
  facts: { row: MemoryRow; replaces: string[] }[],
): Promise<string[]> {
  const written = new Set<string>();
  for (const { row, replaces } of facts) {
    const rivals = await rivalsOf(tx, row, replaces);
    if (rivals.some((rival) => (rival.retired_at ?? statedAt(rival)) > row.occurred_at)) continue;
    // Two facts of one turn may both replace an old one. The second does not replace the first unless they share a key.
    const old = rivals.filter(
      ({ id, retired_at, profile_key }) =>
        retired_at === null && (!written.has(id) || (profile_key !== null && profile_key === row.profile_key)),
    );
    row.profile_key ??= old.find(({ profile_key }) => profile_key !== null)?.profile_key ?? null;
    if (old.some(({ content }) => content !== row.content)) row.kind = "revision";
    await supersede(tx, changes, old, row);
    for (const { id } of old) written.delete(id);
    written.add(row.id);
  }
  return [...written];
}

interface Deps {
  db: Db;
  jobs: Jobs;
  changes: MemoryChangeLog;
  indexes: Indexes;
  retriever: Retriever;
  embeddings: Embeddings;
  erasures: Erasures;
  upstream: Upstream;
  settings: MemorySettings;
  log: Log;
  meters: Meters;
  stopping: AbortSignal;
}

interface Attempt {
  job: Job;
  abort: AbortController;
  done: Promise<void>;
}

/** Of the `openai` client's errors. A provider's passing faults, such as 408, arrive as 502. */
interface Refusal {
  status?: number;
  headers?: Headers;
}

function reasonFor(error: unknown): string {
  if (error instanceof ExtractionError || error instanceof CountersignError) return error.message;
  if (asStoreError(error)) return "The database did not answer or commit.";
  const { status } = error as { status?: number };
  return status
    ? `The request to the extraction model failed with status ${status}.`
    : "The extraction model gave no answer.";
}

export class Learner {
  /** Starts the jobs that are ready. */
  readonly poll: () => Promise<void>;
  readonly #deps: Deps;
  readonly #extractor: Extractor;
  readonly #attempts = new Set<Attempt>();

  constructor(deps: Deps) {
    this.#deps = deps;
    this.#extractor = new Extractor(deps.upstream, deps.meters, deps.settings.extraction_max_tokens);
    this.poll = batched<void, void>(() => this.#claim().then(() => []));
  }

  /** A job may be ready. If this fails, the regular poll finds it. */
  wake(): void {
    if (this.#attempts.size < this.#deps.settings.concurrent_jobs) this.poll().catch(() => {});
  }

  /** Keeps the leases of running jobs, and drops those that were cancelled. */
  async renew(): Promise<void> {
    const attempts = [...this.#attempts];
    if (attempts.length === 0) return;
    const held = await this.#deps.jobs.renew(attempts.map(({ job }) => job));
    for (const { job, abort } of attempts) if (!held.has(job.id)) abort.abort();
  }

  /** Call it after `stopping` has fired. Unfinished jobs go back to the queue. */
  async close(): Promise<void> {
    await this.poll();
    for (const { abort } of this.#attempts) abort.abort();
    await Promise.all([...this.#attempts].map(({ done }) => done));
  }

  async #claim(): Promise<void> {
    const { jobs, settings, stopping, log } = this.#deps;
    const room = settings.concurrent_jobs - this.#attempts.size;
    if (room <= 0 || stopping.aborted) return;
    for (const job of await jobs.claim(room)) {
      const abort = new AbortController();
      const done = this.#learn(job, abort.signal)
        .catch((error) => this.#fail(job, error, abort.signal))
        .catch((err) => log.warn({ err, job_id: job.id }, "a learning job will run again when its lease ends"))
        .finally(() => {
          this.#attempts.delete(attempt);
          this.wake();
        });
      const attempt = { job, abort, done };
      this.#attempts.add(attempt);
    }
  }

  async #learn(job: Job, signal: AbortSignal): Promise<void> {
    const { db, changes, embeddings, erasures, settings } = this.#deps;
    // It was queued under other settings, or on a replica that has them.
    if (job.user_id === null && !settings.learn_without_user_id) {
      const error = "Learning needs a user_id, unless memory.learn_without_user_id is set.";
      return void (await finishJob(db, job, { status: "cancelled", error }));
    }
    if (!job.input || job.attempts > settings.extraction_attempts + 1) {
      throw new ExtractionError("The gateway stopped during each attempt.");
    }
    const { text, question } = job.input;
    const known = await this.#known(job, job.input);
    if (erasures.since(job, job.occurred_at)) return void (await finishJob(db, job, { status: "cancelled" }));
    const extraction = { text, question, at: job.occurred_at, known, attempt: job.attempts, signal };
    const extracted = await this.#extractor.facts(settings.extraction_model ?? job.input.model, extraction);
    if (extracted.length === 0) return void (await finishJob(db, job, { status: "completed" }));

    const facts = [...new Map(extracted.map((fact) => [fact.content, fact])).values()].map((fact) => ({
      row: rowOf({ ...job, content: fact.content, profile_key: fact.profile_key, kind: "insight" }),
      // A fact that is stated again takes the place of its copy, and so has the later time.
      replaces: [...fact.replaces, ...known.filter(({ content }) => content === fact.content).map(({ id }) => id)],
    }));
    await embeddings.attach(facts.map(({ row }) => row));
    await changes.commit(async (tx, log) => {
      const memory_ids = await settleFacts(tx, log, facts);
      if (await finishJob(tx, job, { status: "completed", memory_ids })) return;
      throw new ExtractionError("The job was cancelled or taken over.");
    }, job.tenant);
  }

  /** What the turn might correct: the profile, the related memories and, if it tells of the user, the latest ones. */
  async #known(job: Job, turn: LearnableTurn): Promise<Memory[]> {
    const { changes, indexes, retriever } = this.#deps;
    // The job before it may have run on another replica a moment ago.
    await changes.catchUp();
    const index = await indexes.open(scopeOf(job));
    const query = `${turn.question ?? ""}\n${turn.text}`;
    const { candidates } = await retriever.retrieve(index, query, "off", KNOWN_MEMORIES);
    const tells = tellsOfUser(turn);
    if (!tells) refuseCoincidences(index, query, candidates);
    const matches = candidates.filter(({ refusal }) => refusal !== "weak_match").map(({ memory }) => memory);
    const latest = tells ? index.latest(KNOWN_MEMORIES) : [];
    return [...new Set([...[...index.facts].slice(-KNOWN_FACTS), ...matches, ...latest])];
  }

  async #fail(job: Job, error: unknown, signal: AbortSignal): Promise<void> {
    const { db, jobs, settings, log } = this.#deps;
    if (signal.aborted) return jobs.postpone(job, 0, { attempts: job.attempts - 1 });
    const reason = reasonFor(error);
    const { status, headers } = error instanceof CountersignError ? ({} as Refusal) : (error as Refusal);
    const asked = Math.min(MAX_WAIT_SECONDS, retryAfterSeconds(headers?.get("retry-after")) ?? 0);
    const age = (Date.now() - job.occurred_at.getTime()) / 1000;
    if (status === 429 && age < MAX_WAIT_SECONDS) {
      const seconds = Math.max(1, asked, Math.min(60, age / 2));
      return jobs.postpone(job, seconds, { error: reason, attempts: job.attempts - 1 });
    }
    const final = error instanceof TokenCapError || (status !== 429 && status !== undefined && status < 500);
    if (!final && job.attempts < settings.extraction_attempts) {
      return jobs.postpone(job, Math.max(asked, Math.min(60, 0.4 * 3 ** (job.attempts - 1))), { error: reason });
    }
    if (await finishJob(db, job, { status: "failed", error: reason }))
      log.warn({ job_id: job.id, reason }, "a learning job failed");
  }
}
