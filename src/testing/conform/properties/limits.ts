// What stops a call that the rules allow: a budget that is spent.

import fc from "fast-check";
import type { JsonObject } from "../../../base/json/value.ts";
import { type ModelProtocolName, requestFor } from "../../arbitraries/conversations.ts";
import type { Client } from "../../client.ts";
import { conversationFor } from "../../propose.ts";
import { hasCall, received } from "../../received.ts";
import { callReply } from "../../script.ts";
import { property } from "../property.ts";
import { ensure, ensureSame, hasAdviceError, type PropertyCase } from "../trial.ts";
import { PROTOCOLS } from "./protocols.ts";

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
  return { status: answer.status, left: hasCall(values), told: advice?.calls[0] };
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
    const client = trial.deployment.cast.reference as Client;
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
