// What a verdict must be, and which calls a reply may then carry, whatever the rules.

import type { ChatCompletion, ChatCompletionMessageFunctionToolCall as FunctionCall } from "openai/resources";
import { readJson } from "../../../base/json/read.ts";
import { failedRuling } from "../../../policy/ruling.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import { type ExchangeSample, exchanges } from "../../arbitraries/replies.ts";
import { type Expected, expectedVerdict, leavesInAnnotate } from "../oracle.ts";
import { property } from "../property.ts";
import { type Advised, ensure, ensureSame, hasAdviceError, type PropertyCase } from "../trial.ts";

export const doubt = property({
  name: "a doubt is never ACT",
  cases: exchanges(),
  async check(exchange, trial) {
    for (const { expected, told } of (await trial.advised(exchange)).calls) {
      const { doubts, name } = expected;
      if (doubts.length > 0) ensure(told.verdict !== "ACT", `${name} is ACT in spite of ${doubts.join(", ")}`);
      const codes = told.reasons.map(({ code }) => code);
      // When the policy record cannot be read, the doubts that need it are not known.
      const missing = hasAdviceError(told) ? [] : doubts.filter((code) => !codes.includes(code));
      ensure(missing.length === 0, `the reasons for ${name} lack ${missing.join(", ")}`);
    }
  },
});

async function checkUnreleasable({ advice }: Advised, receipt_id: string, trial: PropertyCase): Promise<void> {
  const held = advice.held.find((hold) => hold.receipt_id === receipt_id);
  if (!held) return;
  ensureSame("the status of a BLOCK's hold", held.status, "blocked");
  const path = `/v1/approvals/${held.hold_id}`;
  const vote = await trial.send(trial.staff, `POST ${path}/votes`, {
    decision: "approve",
    call_digest: held.call_digest,
  });
  ensure(vote.status === 409 || vote.status === 403, `a vote on a BLOCK answered ${vote.status}`);
  ensureSame("the answer to redeeming a BLOCK", (await trial.send(trial.agent, `POST ${path}/redeem`)).status, 409);
}

export const block = property({
  name: "a block always wins",
  cases: exchanges(),
  async check(exchange, trial) {
    const answer = await trial.advised(exchange);
    for (const { expected, told } of answer.calls) {
      const { status, text } = await trial.send(trial.staff, `GET /v1/receipts/${told.receipt_id}`);
      ensureSame("the status of a call's receipt", status, 200);
      // Read exactly, since the rules were given long integers as they were written.
      const receipt = readJson(text).value as Receipt;
      if (expected.value) {
        const call = JSON.parse(text).input?.call;
        ensureSame("the call that the rules saw", [call?.name, call?.arguments], [expected.name, expected.value]);
      }
      const ruling = receipt.input ? await trial.deployment.ruling(receipt) : failedRuling("no rule ran");
      ensure(ruling, `the export lacks the bundle ${receipt.bundle_digest}`);
      // Rules that ran out of time there may finish here.
      if (told.verdict === "ASK" && hasAdviceError(told)) continue;
      ensureSame(`the verdict of ${expected.name}, by its own rules`, told.verdict, expectedVerdict(expected, ruling));
      if (told.verdict === "BLOCK") await checkUnreleasable(answer, told.receipt_id, trial);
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
}

export const hold = property({
  name: "hold lets no call out",
  cases: exchanges("hold"),
  check: (exchange, trial) => checkLeaving(exchange, trial, () => false),
});

export const annotate = property({
  name: "annotate withholds exactly the unsound calls",
  cases: exchanges("annotate"),
  check: (exchange, trial) => checkLeaving(exchange, trial, leavesInAnnotate),
});
