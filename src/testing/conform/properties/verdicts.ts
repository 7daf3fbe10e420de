// What a verdict must be, whatever the rules.

import { readJson } from "../../../base/json/read.ts";
import { failedRuling } from "../../../policy/ruling.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import { exchanges } from "../../arbitraries/replies.ts";
import { expectedVerdict } from "../oracle.ts";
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
