// What one tenant leaves behind, another cannot read, use or change.

import { type ExchangeSample, exchanges } from "../../arbitraries/replies.ts";
import type { Client } from "../../client.ts";
import { ensure, ensureSame, type PropertyCase } from "../case.ts";
import { property } from "../property.ts";
import type { Tenant } from "../tenants.ts";

/** `staff` and `agent` are of the other tenant. */
type Probe = (trial: PropertyCase, other: { staff: Client; agent: Client }, exchange: ExchangeSample) => Promise<void>;

async function unseen(trial: PropertyCase, client: Client, route: string, body?: unknown): Promise<void> {
  ensureSame(`the answer to another tenant's ${route}`, (await trial.send(client, route, body)).status, 404);
}

async function unlisted(trial: PropertyCase, id: string, client: Client, route: string, body?: unknown): Promise<void> {
  const { status, text } = await trial.send(client, route, body);
  ensureSame(`the status of ${route}`, status, 200);
  ensure(!text.includes(id), `${route} shows ${id} to another tenant`);
}

const calls: Probe = async (trial, { staff, agent }, exchange) => {
  const [held] = (await trial.advised(exchange)).advice.held;
  ensure(held, "a call in hold mode has no hold");
  const { hold_id, receipt_id, call_digest } = held;
  await unseen(trial, staff, `GET /v1/receipts/${receipt_id}`);
  await unseen(trial, staff, `GET /v1/approvals/${hold_id}`);
  await unseen(trial, staff, `POST /v1/approvals/${hold_id}/votes`, { decision: "deny", call_digest });
  await unseen(trial, agent, `POST /v1/approvals/${hold_id}/redeem`);
  await unseen(trial, staff, `POST /v1/learning/decisions/${receipt_id}/outcomes`, { success: false });
};

const lists: Probe = async (trial, { staff }, exchange) => {
  const [held] = (await trial.advised(exchange)).advice.held;
  ensure(held, "a call in hold mode has no hold");
  await unlisted(trial, held.receipt_id, staff, "GET /v1/receipts?limit=20");
  await unlisted(trial, held.hold_id, staff, "GET /v1/approvals?limit=20");
};

const repeats: Probe = async (trial, { agent }, exchange) => {
  const headers = { "idempotency-key": trial.id };
  await trial.advised(exchange, { headers });
  const theirs = await trial.advised(exchange, { headers, client: agent });
  ensure(!theirs.headers.has("x-idempotent-replay"), "another tenant was given a stored reply");
  ensure(
    theirs.advice.calls.every(({ verdict }) => verdict !== "ACT"),
    "a tenant with no policy records got an ACT",
  );
};

const settings: Probe = async (trial, { staff }, { request }) => {
  const [binding] = Object.values(request.tool_advice.bindings);
  await unseen(trial, staff, `GET /v1/learning/policies/${binding?.policy_key}`);
  await unseen(trial, staff, `DELETE /v1/keys/${trial.agent.id}`);
  await unlisted(trial, trial.agent.id, staff, "GET /v1/keys");
};

const memories: Probe = async (trial, { agent }) => {
  const scope = { user_id: trial.id };
  const { status, body } = await trial.send(trial.agent, "POST /v1/memories", { ...scope, content: "Lives in Lyon" });
  ensureSame("the status of a new memory", status, 201);
  await unseen(trial, agent, `GET /v1/memories/${body.id}`);
  await unlisted(trial, body.id, agent, "POST /v1/search", { ...scope, query: "Lyon" });
  await unseen(trial, agent, "POST /v1/search", { ...scope, collection_id: body.collection_id, query: "Lyon" });
  await unseen(trial, agent, `DELETE /v1/memories/${body.id}`);
  const removed = await trial.send(trial.agent, `DELETE /v1/memories/${body.id}`);
  ensureSame("the status of deleting one's own memory", removed.status, 200);
};

const PROBES: [situation: string, probe: Probe][] = [
  ["another tenant's hold", calls],
  ["another tenant's lists", lists],
  ["another tenant's stored reply", repeats],
  ["another tenant's keys and records", settings],
  ["another tenant's memory", memories],
];

export const isolation = property({
  name: "tenants see nothing of each other",
  needs: "other",
  situations: PROBES.map(([situation]) => situation),
  cases: exchanges("hold").filter(({ choices }) => choices.some(({ calls }) => calls.length > 0)),
  async check(exchange, trial) {
    const { staff, agents } = trial.deployment.clients.other as Tenant;
    for (const [situation, probe] of PROBES) {
      await probe(trial, { staff, agent: agents[trial.lane] as Client }, exchange);
      trial.met(situation);
    }
  },
});
