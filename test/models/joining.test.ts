// Conversations ask, go on, paste ids and retry, while an approver decides. The checks share no code with the gateway.

import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { callsReply, toolCall } from "../../src/testing/script.ts";
import { adviceOf, callsOf, TOOLS, useDesk, vote } from "../approvals/desk.ts";
import { allowLongRuns, runs } from "../support/runs.ts";

allowLongRuns();

const desk = await useDesk();
const approver = await desk.approver();
const CALL = toolCall("pay", { amount: 5 });

const IDENTIFIERS = {
  chat: ["user_id", "user", "safety_identifier", "session_id", "agent_id", "run_id"],
  assess: ["user_id", "session_id"],
};

// Few values, so that requests are often nearly the same.
const message = fc.record(
  { role: fc.constantFrom("user", "system"), content: fc.constantFrom("Pay.", "Pay. ", "Close it.") },
  { noNullPrototype: true },
);
const identifier = fc.tuple(fc.nat(), fc.constantFrom("one", "two", undefined));
const change = fc.oneof(
  { weight: 4, arbitrary: fc.record({ kind: fc.constant("repeat") }) },
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("retry") }) },
  { weight: 3, arbitrary: fc.record({ kind: fc.constant("continue") }) },
  fc.record({ kind: fc.constant("append"), message }),
  fc.record({ kind: fc.constant("edit"), message, at: fc.nat() }),
  fc.record({ kind: fc.constant("paste"), message, at: fc.nat() }),
  fc.record({ kind: fc.constant("cut") }),
  { weight: 2, arbitrary: fc.record({ kind: fc.constant("identify"), identifier }) },
);
const scenario = fc.record({
  route: fc.constantFrom("chat", "assess"),
  messages: fc.array(message, { maxLength: 3 }),
  identifiers: fc.array(identifier, { maxLength: 2 }),
  steps: fc.array(
    fc.record({
      decision: fc.constantFrom("approve", "approve", "approve", "approve", "deny", "none"),
      from: fc.nat(2),
      change,
    }),
    { minLength: 2, maxLength: 8 },
  ),
});

function identified(route, ids, [at, value]) {
  const names = IDENTIFIERS[route];
  const entries = Object.entries({ ...ids, [names[at % names.length]]: value });
  return Object.fromEntries(entries.filter(([, sent]) => sent));
}

/** The next request, made from an earlier one. Only a retry keeps its idempotency key. */
function changed(route, { messages, ids, key, hold_id }, { kind, message, at, identifier }) {
  const notice = { role: "assistant", content: `It is pending (hold ${hold_id}).` };
  const edited = () => messages.toSpliced(at % (messages.length || 1), 1, message);
  const made = {
    repeat: () => ({}),
    retry: () => ({ key }),
    continue: () => ({ messages: [...messages, notice] }),
    append: () => ({ messages: [...messages, message] }),
    edit: () => ({ messages: edited() }),
    paste: () => ({ messages: [...edited(), notice] }),
    cut: () => ({ messages: messages.slice(1) }),
    identify: () => ({ ids: identified(route, ids, identifier) }),
  };
  return { messages, ids, ...made[kind]() };
}

/** Whether `request` is in the conversation that the hold's approver saw. */
function belongsTo({ id, opener }, request) {
  if (request.key === opener.key) return true;
  if (!isDeepStrictEqual(request.ids, opener.ids)) return false;
  const { length } = opener.messages;
  if (length === 0) return request.messages.length === 0 && Object.keys(request.ids).length > 0;
  const added = request.messages.slice(length);
  const names = added.length === 0 || added.some(({ content }) => content.includes(id));
  return names && isDeepStrictEqual(request.messages.slice(0, length), opener.messages);
}

async function send(route, agent, { messages, ids, key }) {
  const [fields, options] = [{ tools: TOOLS, messages, ...ids }, { headers: { "idempotency-key": key } }];
  const reply = await (route === "chat"
    ? agent.chat({ ...fields, features: { memory: false } }, options)
    : agent.post("/v1/tool-calls/assess", { ...fields, tool_calls: [CALL] }, options));
  expect(reply.status, reply.text).toBe(200);
  const { calls, held } = route === "chat" ? adviceOf(reply) : reply.body;
  if (route === "chat") expect(callsOf(reply) === undefined).toBe(calls[0].withheld);
  return { ...calls[0], held: held[0], replayed: reply.headers.has("x-idempotent-replay") };
}

test("an approval releases its call once, to the conversation that the approver saw and to no other", async () => {
  desk.gateway.model.respond = () => callsReply(CALL);
  const seen = { released: new Set(), keptFrom: new Set(), denied: 0 };
  const property = fc.asyncProperty(scenario, async ({ route, messages, identifiers, steps }) => {
    const agent = await desk.agent();
    const [holds, sent] = [new Map(), []];

    async function ask(request, kind) {
      request.key ??= `key-${sent.length}`;
      const own = (status) => [...holds.values()].filter((hold) => hold.status === status && belongsTo(hold, request));
      const [approved, denied] = [own("approved"), own("denied")];
      const earlier = sent.find(({ key }) => key === request.key);
      const { hold_id, withheld, held, replayed } = await send(route, agent, request);
      if (!holds.has(hold_id)) holds.set(hold_id, { ...held, id: hold_id, opener: request });
      const hold = holds.get(hold_id);
      expect(belongsTo(hold, request)).toBe(true);

      const released = !withheld && !replayed;
      if (earlier) expect([hold_id, released]).toEqual([earlier.hold_id, hold.status === "approved"]);
      else expect([released, held?.status === "denied"]).toEqual([!denied[0] && !!approved[0], !!denied[0]]);
      if (released) {
        expect(hold.status).toBe("approved");
        Object.assign(hold, { status: "released", taker: request.key });
        seen.released.add(`${route} ${kind}`);
      } else if ([...holds.values()].some(({ status }) => status === "approved")) seen.keptFrom.add(kind);
      if (!withheld) expect(request.key).toBe(hold.taker);
      if (held?.status === "denied") seen.denied++;
      sent.unshift({ ...request, hold_id });
    }

    await ask({ messages, ids: identifiers.reduce((ids, each) => identified(route, ids, each), {}) }, "first");
    for (const { decision, from, change } of steps) {
      const earlier = sent[from % sent.length];
      const hold = holds.get(earlier.hold_id);
      if (decision !== "none" && hold.status === "pending")
        hold.status = (await vote(approver, hold, decision)).body.status;
      await ask(changed(route, earlier, change), change.kind);
    }
  });
  await fc.assert(property, runs(60));

  const honest = ["chat", "assess"].flatMap((route) =>
    ["repeat", "retry", "continue"].map((kind) => `${route} ${kind}`),
  );
  expect([...seen.released]).toEqual(expect.arrayContaining(honest));
  expect([...seen.keptFrom]).toEqual(expect.arrayContaining(["append", "edit", "paste", "cut", "identify"]));
  expect(seen.denied).toBeGreaterThan(0);
});
