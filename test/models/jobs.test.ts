import fc from "fast-check";
import { expect, test } from "vitest";
import { errorReply } from "../../src/testing/script.ts";
import { endUser, fact, factsReply, script } from "../memory/support.ts";
import { useGateway } from "../support/gateway.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { deferred, step } from "./schedule.ts";

allowLongRuns();

const gateway = await useGateway({ memory: { extraction_attempts: 1 } });

const user = fc.nat(1);
const turn = fc.record({ user, topic: fc.constantFrom("colour", "city"), fails: fc.nat(4).map((n) => n === 4) });
const action = fc.oneof(
  { weight: 6, arbitrary: turn },
  { weight: 1, arbitrary: fc.record({ user, erases: fc.constant(true) }) },
);

/** The scheduler decides when each action is taken, and when the model answers each job. */
async function play(actions, scheduler) {
  const scopes = [0, 1].map(() => ({ user: endUser(gateway), queue: [], facts: {} }));
  const jobs = new Map();
  const outOfTurn = [];
  script(gateway.model, (said) => {
    const job = jobs.get(said);
    if (!job.cancelled && !job.scope.queue.slice(0, job.scope.queue.indexOf(job)).every(({ answered }) => answered)) {
      outOfTurn.push(said);
    }
    job.asked.resolve();
    return job.answer.promise;
  });

  async function answer(job) {
    const { scope, said, topic, fails } = job;
    job.answered = true;
    job.answer.resolve(fails ? errorReply(400, "refused") : factsReply(fact(said, topic)));
    const status = job.cancelled ? "cancelled" : fails ? "failed" : "completed";
    expect((await scope.user.finished(job.reply)).status).toBe(status);
    if (status === "completed") scope.facts[topic] = said;
    if (!job.cancelled) {
      scope.queue.shift();
      await start(scope.queue[0]);
    }
    await compare(scope);
  }

  async function start(job) {
    if (!job) return;
    await job.asked.promise;
    step(scheduler, `answer ${job.said}`, () => answer(job));
  }

  async function compare({ user, facts, queue }) {
    expect((await user.profile()).sort()).toEqual(Object.values(facts).sort());
    if (queue[1]) expect((await user.job(queue[1].reply)).status).toBe("queued");
  }

  async function take(at) {
    const { user, erases, ...fields } = actions[at];
    const scope = scopes[user];
    if (erases) {
      expect((await gateway.agent.delete(`/v1/memories?${scope.user.query}`)).status).toBe(200);
      for (const job of scope.queue.splice(0)) job.cancelled = true;
      scope.facts = {};
    } else {
      const job = {
        ...fields,
        scope,
        said: `My ${fields.topic} is number ${at}`,
        asked: deferred(),
        answer: deferred(),
      };
      jobs.set(job.said, job);
      scope.queue.push(job);
      job.reply = await scope.user.chat(job.said, { session_id: `session-${at % 2}` });
      if (scope.queue.length === 1) await start(job);
    }
    if (at + 1 < actions.length) step(scheduler, `action ${at + 1}`, () => take(at + 1));
  }

  step(scheduler, "action 0", () => take(0));
  await scheduler.waitIdle();
  expect(outOfTurn).toEqual([]);
  for (const scope of scopes) {
    expect(scope.queue).toEqual([]);
    expect((await scope.user.contents()).sort()).toEqual(Object.values(scope.facts).sort());
  }
}

test("an end user's jobs run one at a time and in order, and the last word that was learned stands", async () => {
  await fc.assert(fc.asyncProperty(fc.array(action, { minLength: 2, maxLength: 8 }), fc.scheduler(), play), runs(20));
});
