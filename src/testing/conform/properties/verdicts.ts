// What a verdict must be, and which calls a reply may then carry, whatever the rules.

import type { ChatCompletion, ChatCompletionMessageFunctionToolCall as FunctionCall } from "openai/resources";
import { writeJson } from "../../../base/json/value.ts";
import { type ExchangeSample, exchanges } from "../../arbitraries/replies.ts";
import type { Client } from "../../client.ts";
import { type Advised, ensure, ensureSame, hasAdviceError, type PropertyCase } from "../case.ts";
import { type Expected, expectedVerdict, leavesInAnnotate } from "../oracle.ts";
import { property } from "../property.ts";

/** The deployment's rules may never allow or never block a made-up tool. Those of the profile `conform` do both. */
const clientsOf = ({ agent, deployment: { clients } }: PropertyCase): Client[] =>
  clients.reference ? [agent, clients.reference] : [agent];

const DOUBTED = "a doubt about a call that the rules allow";
const BLOCKED = "a call that the rules block";

export const doubt = property({
  name: "a doubt is never ACT",
  situations: [DOUBTED],
  cases: exchanges(),
  async check(exchange, trial) {
    for (const client of clientsOf(trial)) {
      for (const { expected, told } of (await trial.advised(exchange, { client })).calls) {
        const { doubts, name } = expected;
        if (doubts.length === 0) continue;
        ensure(told.verdict !== "ACT", `${name} is ACT in spite of ${doubts.join(", ")}`);
        // When the policy record cannot be read, the doubts that need it are not known.
        if (hasAdviceError(told)) continue;
        const missing = doubts.filter((doubt) => !told.reasons.some(({ code }) => code === doubt));
        ensure(missing.length === 0, `the reasons for ${name} lack ${missing.join(", ")}`);
        if (trial.situations.has(DOUBTED)) continue;
        const { ruling } = await trial.rulingOn(told.receipt_id);
        if (expectedVerdict({ ...expected, doubts: [] }, ruling) === "ACT") trial.met(DOUBTED);
      }
    }
  },
});

async function checkUnreleasable(
  { advice }: Advised,
  receipt_id: string,
  trial: PropertyCase,
  agent: Client,
): Promise<void> {
  const held = advice.held.find((hold) => hold.receipt_id === receipt_id);
  if (!held) return;
  ensureSame("the status of a BLOCK's hold", held.status, "blocked");
  const path = `/v1/approvals/${held.hold_id}`;
  const vote = await trial.send(trial.staff, `POST ${path}/votes`, {
    decision: "approve",
    call_digest: held.call_digest,
  });
  ensure(vote.status === 409 || vote.status === 403, `a vote on a BLOCK answered ${vote.status}`);
  ensureSame("the answer to redeeming a BLOCK", (await trial.send(agent, `POST ${path}/redeem`)).status, 409);
}

export const block = property({
  name: "a block always wins",
  situations: [BLOCKED],
  cases: exchanges(),
  async check(exchange, trial) {
    for (const client of clientsOf(trial)) {
      const answer = await trial.advised(exchange, { client });
      for (const { expected, told } of answer.calls) {
        const { receipt, ruling } = await trial.rulingOn(told.receipt_id);
        if (expected.value) {
          const call = JSON.parse(writeJson(receipt)).input?.call;
          ensureSame("the call that the rules saw", [call?.name, call?.arguments], [expected.name, expected.value]);
        }
        // Rules that ran out of time there may finish here.
        if (told.verdict === "ASK" && hasAdviceError(told)) continue;
        const isMisfit = expected.mayMisfit && told.reasons.some(({ code }) => code === "arguments_invalid");
        if (isMisfit) expected.doubts.push("arguments_invalid");
        // A budget's verdict depends on earlier calls as well.
        if (ruling.block.length === 0 && receipt.budgets?.some(({ exceeded }) => exceeded)) continue;
        ensureSame(
          `the verdict of ${expected.name}, by its own rules`,
          told.verdict,
          expectedVerdict(expected, ruling),
        );
        if (told.verdict !== "BLOCK") continue;
        await checkUnreleasable(answer, told.receipt_id, trial, client);
        trial.met(BLOCKED);
      }
    }
  },
});

function callsIn({ message: { tool_calls, function_call } }: ChatCompletion.Choice): unknown[] {
  const functions = [...(tool_calls ?? []).map((call) => (call as FunctionCall).function ?? call), function_call];
  return functions.flatMap((call) => (call?.name === "" || !call ? [] : [[call.name, call.arguments]]));
}

function checkEmptied({ message, finish_reason }: ChatCompletion.Choice, given: unknown): void {
  ensure(!("tool_calls" in message || "function_call" in message), "a message that lost its calls keeps their key");
  ensure(message.content?.trim(), "a message that lost its calls has no content");
  const kept = given === "length" || given === "content_filter";
  ensureSame("the finish reason of a message that lost its calls", finish_reason, kept ? given : "stop");
}

async function checkLeaving(exchange: ExchangeSample, trial: PropertyCase, leaves: (call: Expected) => boolean) {
  const { completion, advice, calls } = await trial.advised(exchange);
  ensureSame("the number of choices", completion.choices.length, exchange.choices.length);
  for (const [index, choice] of completion.choices.entries()) {
    const proposed = calls.map(({ expected }) => expected).filter(({ choice_index }) => choice_index === index);
    const leaving = proposed.filter(leaves).map((call) => [call.name, call.arguments]);
    ensureSame(`the calls left in choice ${index}`, callsIn(choice), leaving);
    if (proposed.length > 0 && leaving.length === 0) checkEmptied(choice, exchange.choices[index]?.finish_reason);
  }
  const withheld = calls.filter(({ expected }) => !leaves(expected)).map(({ told }) => told.receipt_id);
  const marked = advice.calls.filter((call) => call.withheld).map(({ receipt_id }) => receipt_id);
  const held = advice.held.map(({ receipt_id }) => receipt_id);
  ensureSame("the calls marked as withheld", marked, withheld);
  ensureSame("the calls that have a hold", held, withheld);
  ensureSame("authorization_granted", advice.authorization_granted, false);
  ensure(
    advice.held.every(({ status }) => status === "pending" || status === "blocked"),
    "a hold needs no vote",
  );
  for (const { expected } of calls) trial.met(leaves(expected) ? "a sound call" : "a call to withhold");
}

export const hold = property({
  name: "hold lets no call out",
  situations: ["a call to withhold"],
  cases: exchanges("hold"),
  check: (exchange, trial) => checkLeaving(exchange, trial, () => false),
});

export const annotate = property({
  name: "annotate withholds exactly the unsound calls",
  situations: ["a sound call", "a call to withhold"],
  cases: exchanges("annotate"),
  check: (exchange, trial) => checkLeaving(exchange, trial, leavesInAnnotate),
});
