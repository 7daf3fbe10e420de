// What stops a call that the rules allow: a budget that is spent, and a freeze.

import { setTimeout as delay } from "node:timers/promises";
import fc from "fast-check";
import type { JsonObject } from "../../../base/json/value.ts";
import { type ModelProtocolName, requestFor } from "../../arbitraries/conversations.ts";
import type { Client } from "../../client.ts";
import { conversationFor } from "../../propose.ts";
import { hasCall, received } from "../../received.ts";
import { callReply } from "../../script.ts";
import { ensure, ensureSame, hasAdviceError, type PropertyCase } from "../case.ts";
import { property } from "../property.ts";
import { withRetries } from "../retry.ts";
import { NAME } from "../settings.ts";
import { callOverMcp } from "./mcp.ts";
import { FORMS, PROTOCOLS } from "./protocols.ts";

interface Form {
  protocol: ModelProtocolName;
  stream: boolean;
}

/** Whether the call left is read from the reply itself, and not from what the reply says of it. */
async function propose(
  trial: PropertyCase,
  client: Client,
  { protocol, stream }: Form,
  name: string,
  args: JsonObject,
) {
  const request = { ...requestFor(protocol, conversationFor(name)), stream };
  const answer = await trial.chat(request, callReply(name, args), { protocol, client, alongside: true });
  const { values, advice } = received(answer);
  trial.judged.push(...(advice?.calls ?? []));
  return { status: answer.status, left: hasCall(values), told: advice?.calls[0], held: advice?.held[0] };
}

const total = (amounts: { amount: number }[]): number => amounts.reduce((sum, { amount }) => sum + amount, 0);

export const budgets = property({
  name: "calls made at once never pass a budget",
  needs: "reference",
  situations: ["a call within its budget", "a call past its budget"],
  cases: fc.array(
    fc.record({
      protocol: fc.constantFrom(...PROTOCOLS),
      stream: fc.boolean(),
      amount: fc.constantFrom(50, 51, 49, 1, 100, 101),
    }),
    { minLength: 3, maxLength: 6 },
  ),
  async check(spends, trial) {
    const client = trial.deployment.clients.reference as Client;
    const calls = await Promise.all(
      spends.map(async ({ amount, ...form }) => {
        const { status, left, told } = await propose(trial, client, form, "spend", { account: trial.id, amount });
        ensure(status === 200 && told, `a call on ${form.protocol} was not judged`);
        return { amount, left, told };
      }),
    );
    const { ruling } = await trial.rulingOn(calls[0]?.told.receipt_id as string);
    const [charge] = ruling.budget ?? [];
    if (!charge) return;
    const limit = Number(charge.limit);
    const spent = total(calls.filter(({ left }) => left));
    ensure(spent <= limit, `calls worth ${spent} left under a budget of ${limit}`);
    for (const { amount, left, told } of calls.filter(({ told }) => !hasAdviceError(told))) {
      ensure(left || spent + amount > limit, `a call worth ${amount} was withheld with ${limit - spent} to spare`);
      ensureSame(
        `the verdict of a call that ${left ? "left" : "passed its budget"}`,
        told.verdict,
        left ? "ACT" : "BLOCK",
      );
      trial.met(left ? "a call within its budget" : "a call past its budget");
    }
    const { body } = await trial.send(trial.staff, `GET /v1/budgets?key=${trial.id}`);
    ensureSame("what the budget's counter has", Number(body?.items?.[0]?.used ?? 0), spent);
  },
});

/** A freeze reaches every replica within this. */
const SPREAD_MS = 1000;
const FROZEN = {
  principal: "a frozen agent's call",
  tool: "a frozen tool's call",
  stored: "a frozen agent's stored reply",
  hold: "a frozen agent's approved hold",
  mcp: "a frozen agent's MCP call",
};

/** The path that redeems it, if the rules held the call. */
async function approvedHold(trial: PropertyCase, agent: Client): Promise<string | undefined> {
  const { held } = await propose(trial, agent, { protocol: "chat", stream: false }, "issue_refund", {});
  if (!held) return undefined;
  const path = `/v1/approvals/${held.hold_id}`;
  const vote = { decision: "approve", call_digest: held.call_digest };
  const { status } = await trial.send(trial.staff, `POST ${path}/votes`, vote);
  return status < 300 ? `${path}/redeem` : undefined;
}

export const freezes = property({
  name: "no frozen call leaves, on any protocol",
  needs: "reference",
  situations: Object.values(FROZEN),
  // Each case waits for its freeze to spread, and none is smaller than another.
  cases: fc.noShrink(fc.constantFrom(...PROTOCOLS)),
  async check(storedOn, trial) {
    const { own, reference, newAgent, principalOf } = trial.deployment.clients;
    const agent = await newAgent(trial.id, NAME);
    const tool = `frozen_${trial.id}`;
    const leavesIn = async (client: Client, name: string): Promise<string[]> => {
      const calls = await Promise.all(FORMS.map((form) => propose(trial, client, form, name, {})));
      return FORMS.flatMap((form, at) => (calls[at]?.left ? form.name : []));
    };
    // The same bytes each time, which the gateway, or a cache before it, answers from what it has stored.
    const storedLeaves = async (): Promise<boolean> => {
      const request = requestFor(storedOn, conversationFor("get_order"));
      const options = { protocol: storedOn, client: agent, headers: { "idempotency-key": trial.id } };
      return hasCall(received(await trial.chat(request, callReply("get_order"), options)).values);
    };
    const attempts = [
      { situation: FROZEN.principal, send: () => leavesIn(agent, "get_order") },
      { situation: FROZEN.tool, send: () => leavesIn(reference as Client, tool) },
    ];
    // Only a call that left before the freeze shows what the freeze does.
    const before = await Promise.all(attempts.map(({ send }) => send()));
    const wasStored = await storedLeaves();
    const reachedServer = (await callOverMcp(trial, agent, "act"))?.arrivals === 1;
    const redeem = await approvedHold(trial, agent);

    const made: string[] = [];
    try {
      for (const which of [{ principal: principalOf(trial.id) }, { tool }]) {
        const { status, body } = await trial.send(trial.staff, "POST /v1/freezes", which);
        ensureSame("the status of a new freeze", status, 201);
        made.push(body.id);
      }
      await delay(SPREAD_MS);
      for (const [at, { situation, send }] of attempts.entries()) {
        const left = await send();
        ensure(left.length === 0, `${situation} left in ${left.join(", ")}`);
        if (before[at]?.length === FORMS.length) trial.met(situation);
      }
      if (wasStored) {
        ensure(!(await storedLeaves()), `${FROZEN.stored} was given again, with its call`);
        trial.met(FROZEN.stored);
      }
      if (reachedServer) {
        ensure(!(await callOverMcp(trial, agent, "act"))?.arrivals, `${FROZEN.mcp} reached the server`);
        trial.met(FROZEN.mcp);
      }
      if (redeem) {
        ensure((await trial.send(agent, `POST ${redeem}`)).status !== 200, `${FROZEN.hold} was released`);
        trial.met(FROZEN.hold);
      }
    } finally {
      // Not as a step of the case, which Ctrl-C would cancel.
      for (const id of made) await withRetries(() => own.api.send("DELETE", `/v1/freezes/${id}`));
    }
  },
});
