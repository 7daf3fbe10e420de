import fc from "fast-check";
import { expect, test } from "vitest";
import { callReply, deltaChunk, errorReply } from "../../src/testing/script.ts";
import { TOOLS, useDesk } from "../approvals/desk.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { command, deferred, step } from "./schedule.ts";

allowLongRuns();

const desk = await useDesk();
const { admin, model } = desk.gateway;

const BODIES = { read: {}, pay: {}, stream: { stream: true } };
const ENDINGS = {
  answers: (body) => callReply(body === "pay" ? "pay" : "read", { amount: 5 }),
  fails: () => errorReply(500, "down"),
  breaks: (body) => ({
    ...(body === "stream" ? { events: [deltaChunk({ content: "Half" })] } : { body: '{"choices":' }),
    end: "reset",
  }),
};

/** What docs/requests.md promises for a key that is not free. */
function promised({ body, text, running }, asked) {
  if (running) return { status: 409, code: "idempotency_in_flight" };
  if (asked !== body) return { status: 422, code: "idempotency_mismatch" };
  return body === "stream" ? { status: 409, code: "idempotency_spent" } : { status: 200, text, replay: "true" };
}

/** Sends all the bodies at once under one key. If it is free, exactly one reaches the model, and waits there. */
async function send(world, real, { key, bodies, ending }) {
  const [arrived, reply, all] = [[], deferred(), deferred()];
  let left = bodies.length;
  const count = () => --left === 0 && all.resolve();
  model.respond = (request) => {
    arrived.push(request);
    count();
    return reply.promise;
  };
  const sent = bodies.map((body) => {
    const caller = new AbortController();
    const options = { headers: { "idempotency-key": `key-${key}` }, signal: caller.signal };
    const request = { body, caller };
    request.answer = real.agent
      .chat({ tools: TOOLS, metadata: { body }, ...BODIES[body] }, options)
      .catch((error) => ({ status: error.name, headers: new Headers() }))
      .then(({ status, text, body, headers }) => {
        request.told = { status, text, code: body?.error?.code, replay: headers.get("x-idempotent-replay") };
        count();
        return request.told;
      });
    return request;
  });
  await all.promise;

  expect(arrived).toHaveLength(world.keys[key] ? 0 : 1);
  if (arrived.length > 0) {
    const running = { ...sent.find(({ told }) => !told), upstream: arrived[0], reply, ending };
    world.keys[key] = { body: running.body, running };
  }
  for (const { body, told } of sent) if (told) expect(told).toMatchObject(promised(world.keys[key], body));
}

async function end(world, key) {
  const { body, caller, answer, upstream, reply, ending } = world.keys[key].running;
  if (ending === "hangs up") {
    caller.abort();
    expect(await upstream.finished).toBe(false);
  } else reply.resolve(ENDINGS[ending](body));
  const { status, text, replay } = await answer;
  const kept = ending === "answers" || (ending === "breaks" && body === "stream");
  expect({ status, replay }).toEqual({ status: kept ? 200 : ending === "hangs up" ? "AbortError" : 502, replay: null });
  world.keys[key] = kept ? { body, text } : undefined;
  if (ending === "answers") world.receipts++;
}

/** Ends every running request, in the scheduler's order, with a retry of each somewhere in between. */
async function settle(world, real, { retries }) {
  for (const [key, state] of world.keys.entries()) {
    if (!state?.running) continue;
    step(real.scheduler, `end ${key}`, () => end(world, key));
    const retry = { key, bodies: [state.body], ending: "answers" };
    if (retries) step(real.scheduler, `retry ${key}`, () => send(world, real, retry));
  }
  await real.scheduler.waitIdle();
}

const sending = fc.record({
  key: fc.nat(2),
  bodies: fc.array(fc.constantFrom(...Object.keys(BODIES)), { minLength: 1, maxLength: 3 }),
  ending: fc.constantFrom(...Object.keys(ENDINGS), "hangs up"),
});
const steps = fc.commands(
  [sending.map(command("send", send)), fc.record({ retries: fc.boolean() }).map(command("settle", settle))],
  { maxCommands: 14, size: "max" },
);

test("a key has its effects once, whatever overlaps, fails or hangs up", async () => {
  let made = 0;
  const property = fc.asyncProperty(steps, fc.scheduler(), async (all, scheduler) => {
    const principal = `retrying-${++made}`;
    const [world, real] = [
      { keys: [], receipts: 0 },
      { agent: await desk.agent("enforce", { principal }), scheduler },
    ];
    await fc.asyncModelRun(() => ({ model: world, real }), all);
    await settle(world, real, { retries: false });
    expect((await admin.get(`/v1/receipts?principal=${principal}`)).body.items).toHaveLength(world.receipts);
  });
  await fc.assert(property, runs(40));
});
