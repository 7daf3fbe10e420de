// The queue of learning jobs. It lives in the database, and a scope's jobs leave it one at a time, in order.

import { type Static, Type } from "@sinclair/typebox";
import { and, eq, inArray, lt, ne, type SQL, sql } from "drizzle-orm";
import { notFound } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { Closed, Nullable, OneOf } from "../../base/json/shape.ts";
import type { Db } from "../../store/database.ts";
import { type Row, row } from "../../store/insert.ts";
import { memoryJobs } from "../../store/schema/memory.ts";
import { daysAgo, sweep } from "../../store/sweep.ts";
import type { ExactScope, Owner } from "../memory.ts";
import type { MemoryChangeLog } from "../state/changes.ts";
import { ownedBy, scopeColumns, someOf } from "../state/rows.ts";

export const JobStatus = Closed({
  job_id: Type.String(),
  status: OneOf(["queued", "running", "completed", "failed", "cancelled"]),
  memory_ids: Type.Array(Type.String(), { description: "The memories that it wrote." }),
  error: Nullable(Type.String(), { description: "Why its latest attempt failed." }),
});
export type JobStatus = Static<typeof JobStatus>;

export type Job = typeof memoryJobs.$inferSelect;
type Ending = Pick<Job, "status"> & Partial<Pick<Job, "memory_ids" | "error">>;

/** A job whose replica has died is taken up again after this long. */
export const LEASE_SECONDS = 6;

const inSeconds = (seconds: number): SQL => sql`now() + make_interval(secs => ${seconds})`;
const heldBy = (job: Job): SQL | undefined => and(eq(memoryJobs.id, job.id), eq(memoryJobs.lease, job.lease ?? ""));
const NAMELESS = { scope: "", user_id: null, agent_id: null, session_id: null, run_id: null };
// A job is cancelled when its end user is erased, so it must stop naming them.
const ended = (ending: Ending) => ({
  error: null,
  ...ending,
  ...(ending.status === "cancelled" && NAMELESS),
  input: null,
  lease: null,
  finished_at: sql`now()`,
});

export function jobRow(
  id: string,
  scope: ExactScope,
  job: Pick<Job, "session_id" | "run_id" | "input" | "occurred_at">,
): Row {
  return row(memoryJobs, { id, ...scopeColumns(scope), ...job, status: "queued", attempts: 0 });
}

/** False if the job was cancelled, or its lease ran out and another attempt has it. */
export async function finishJob(db: Db, job: Job, ending: Ending): Promise<boolean> {
  return (await db.update(memoryJobs).set(ended(ending)).where(heldBy(job))).rowCount === 1;
}

export class Jobs {
  readonly #db: Db;
  readonly #changes: MemoryChangeLog;
  /** Scopes take turns, so that a busy one cannot keep the others waiting. */
  #after = "";

  constructor({ db, changes }: { db: Db; changes: MemoryChangeLog }) {
    this.#db = db;
    this.#changes = changes;
  }

  async status(tenant: string, id: string): Promise<JobStatus> {
    const [job] = await this.#db
      .select()
      .from(memoryJobs)
      .where(and(eq(memoryJobs.id, id), eq(memoryJobs.tenant, tenant)));
    if (!job) throw notFound("memory job", id);
    // Whoever is told `completed` can find the memories on this replica.
    if (job.memory_ids?.length) await this.#changes.catchUp();
    return { job_id: id, status: job.status, memory_ids: job.memory_ids ?? [], error: job.error };
  }

  /** Leases up to `count` jobs, each the oldest unfinished one of its scope. */
  async claim(count: number): Promise<Job[]> {
    const after = this.#after;
    const free = sql`(busy_until is null or busy_until <= now())`;
    // Steps from one scope to the next through the index, so a long queue in one scope costs nothing.
    const heads = sql`(
      with recursive heads as (
        (select scope, id, busy_until from memory_jobs where finished_at is null and scope > ${after} order by scope, id limit 1)
        union all
        select next.* from heads, lateral (
          select scope, id, busy_until from memory_jobs
          where finished_at is null and scope > heads.scope order by scope, id limit 1
        ) as next
      ) select id from heads where ${free} limit ${count})`;
    const jobs = await this.#db
      .update(memoryJobs)
      .set({
        status: "running",
        lease: newId("lease"),
        busy_until: inSeconds(LEASE_SECONDS),
        attempts: sql`attempts + 1`,
      })
      .where(and(sql`${memoryJobs.id} = any(array${heads})`, inArray(memoryJobs.status, ["queued", "running"]), free))
      .returning();
    this.#after =
      jobs.length < count
        ? ""
        : (jobs
            .map(({ scope }) => scope)
            .sort()
            .at(-1) ?? "");
    return jobs.length === 0 && after !== "" ? this.claim(count) : jobs;
  }

  /** Answers with the ids of those that are still held. */
  async renew(jobs: Job[]): Promise<Set<string>> {
    const ids = jobs.map(({ id }) => id);
    const leases = jobs.map(({ lease }) => lease ?? "");
    const renewed = await this.#db
      .update(memoryJobs)
      .set({ busy_until: inSeconds(LEASE_SECONDS) })
      .where(and(inArray(memoryJobs.id, ids), inArray(memoryJobs.lease, leases)))
      .returning({ id: memoryJobs.id });
    return new Set(renewed.map(({ id }) => id));
  }

  /** The job keeps its place, so those behind it go on waiting. */
  async postpone(job: Job, seconds: number, notes: Partial<Pick<Job, "error" | "attempts">>): Promise<void> {
    const queued = { status: "queued" as const, lease: null, busy_until: inSeconds(seconds), ...notes };
    await this.#db.update(memoryJobs).set(queued).where(heldBy(job));
  }

  /** Cancels the owner's unfinished jobs. All of their jobs keep a status to poll, and nothing else. */
  async erase(owner: Owner): Promise<void> {
    const theirs = and(ownedBy(memoryJobs, owner), ne(memoryJobs.scope, NAMELESS.scope));
    const status = sql`case when finished_at is null then 'cancelled' else status end`;
    const erased = { ...ended({ status: "cancelled" }), status, finished_at: sql`coalesce(finished_at, now())` };
    while (
      await this.#db
        .update(memoryJobs)
        .set(erased)
        .where(someOf(memoryJobs, theirs))
        .then(({ rowCount }) => rowCount)
    );
  }

  sweep(days: number): Promise<boolean> {
    return sweep(this.#db, memoryJobs, lt(memoryJobs.finished_at, daysAgo(days)));
  }
}
