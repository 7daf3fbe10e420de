// Every judged call is on the record.

import { createHash } from "node:crypto";
import { compactVerify, decodeJwt } from "jose";
import { messageOf } from "../../../base/errors.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import { exchanges } from "../../arbitraries/replies.ts";
import { ensure, ensureSame, type PropertyCase } from "../case.ts";
import type { Expected } from "../oracle.ts";
import { property } from "../property.ts";

const sha256 = (text: string): string => `sha256:${createHash("sha256").update(text).digest("hex")}`;

/** For two strings with their keys in order, `JSON.stringify` is RFC 8785. */
function digestOf({ name, arguments: text }: Expected): string {
  return sha256(JSON.stringify({ arguments: text, name }));
}

async function latest(trial: PropertyCase, count: number): Promise<Receipt[]> {
  const route = `GET /v1/receipts?principal=${trial.deployment.clients.principalOf(trial.lane)}&limit=${count}`;
  const { status, body } = await trial.send(trial.staff, route);
  ensureSame("the status of the list of receipts", status, 200);
  return body.items;
}

export const receipts = property({
  name: "every call has exactly one receipt that verifies",
  situations: ["a call"],
  cases: exchanges(),
  async check(exchange, trial) {
    const { calls } = await trial.advised(exchange);
    if (calls.length === 0) return;
    // With room to spare, since the clocks of replicas can put an earlier request's receipts first.
    const listed = await latest(trial, 2 * calls.length + 8);
    const ids = calls.map(({ told }) => told.receipt_id);
    const request = listed.find(({ id }) => ids.includes(id))?.request_id;
    const own = listed.filter(({ request_id }) => request_id === request);
    ensureSame("the receipts of the request", own.map(({ id }) => id).sort(), ids.toSorted());

    const keys = await trial.deployment.publicKeys();
    for (const { expected, told } of calls) {
      const { jws, verdict, call_digest, input_salt } = own.find(({ id }) => id === told.receipt_id) as Receipt;
      const fault = await compactVerify(jws, keys, { algorithms: ["EdDSA"] }).then(() => "", messageOf);
      ensure(!fault, `the receipt ${told.receipt_id} does not verify: ${fault}`);
      const signed = decodeJwt(jws);
      const digest = digestOf(expected);
      ensureSame(
        "the signed id, tenant, verdict, call digest and withholding",
        [signed.jti, signed.tenant, signed.verdict, signed.salted_call_digest, signed.withheld],
        [told.receipt_id, trial.deployment.clients.own.name, told.verdict, sha256(input_salt + digest), told.withheld],
      );
      ensureSame("the verdict and call digest beside the signature", [verdict, call_digest], [told.verdict, digest]);
      trial.met("a call");
    }
  },
});
