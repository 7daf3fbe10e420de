// Policy records, decisions and outcomes.

import { Type } from "@sinclair/typebox";
import { Closed } from "../../base/json/shape.ts";
import type { Collections } from "../../identity/collections.ts";
import { DecisionRequest, type Decisions, LoggedOutcome, OutcomeRequest } from "../../judge/outcomes/decisions.ts";
import type { Policies } from "../../judge/outcomes/policies.ts";
import {
  Policy,
  type PolicyAddress,
  PolicyChange,
  PolicyScopeFields,
  PolicySetup,
} from "../../judge/outcomes/record.ts";
import { scopeOf } from "../../pipeline/context.ts";
import { requiresCollection } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";

interface Deps {
  collections: Collections;
  policies: Policies;
  decisions: Decisions;
}

export function learningRoutes({ collections, policies, decisions }: Deps): Route[] {
  const addressOf = async (
    { caller, request }: Context,
    policy_key: string,
    fields: PolicyScopeFields,
  ): Promise<PolicyAddress> => {
    const scope = await scopeOf(collections, { caller, requireCollection: requiresCollection(request) }, fields);
    return { ...scope, policy_key };
  };
  const read = {
    method: "GET",
    summary: "Read a policy record",
    roles: ["admin", "auditor", "reporter"],
    query: PolicyScopeFields,
    answers: Policy,
    handle: async (context: Context<undefined, PolicyScopeFields>) =>
      policies.get(await addressOf(context, context.id, context.query)),
  } as const;
  return [
    route({
      method: "POST",
      path: "/v1/learning/policies/:policy_key/setup",
      summary: "Make a policy record",
      roles: ["admin"],
      body: PolicySetup,
      status: 201,
      answers: Policy,
      handle: async (context) => policies.setup(await addressOf(context, context.id, context.body), context.body),
    }),
    route({ path: "/v1/learning/policies/:policy_key", ...read }),
    route({ path: "/v1/learning/policies/:policy_key/configuration", ...read }),
    route({
      method: "PUT",
      path: "/v1/learning/policies/:policy_key/configuration",
      summary: "Replace a policy record's configuration",
      roles: ["admin"],
      query: PolicyScopeFields,
      body: PolicyChange,
      answers: Policy,
      handle: async (context) => {
        const { id, query, body } = context;
        return policies.replace(await addressOf(context, id, { ...query, ...body }), body);
      },
    }),
    route({
      method: "POST",
      path: "/v1/learning/decisions",
      summary: "Log an action that was taken elsewhere",
      roles: ["reporter"],
      body: DecisionRequest,
      status: 201,
      answers: Closed({ decision_id: Type.String() }),
      handle: async (context) => {
        const { body } = context;
        return { decision_id: await decisions.log(await addressOf(context, body.policy_key, body), body) };
      },
    }),
    route({
      method: "POST",
      path: "/v1/learning/decisions/:id/outcomes",
      summary: "Report how a decision, or a call that left, went",
      roles: ["reporter"],
      body: OutcomeRequest,
      answers: LoggedOutcome,
      handle: ({ caller, id, body }) => decisions.report(caller, id, body.success),
    }),
  ];
}
