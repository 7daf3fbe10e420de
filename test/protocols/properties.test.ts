// The properties that `conform` checks across protocols, here with more cases and rules that are given every fact.

import { afterAll, expect, test } from "vitest";
import { GatewayClient } from "../../src/api/client.ts";
import { Deployment } from "../../src/testing/conform/deployment.ts";
import { noFragment, sameVerdict } from "../../src/testing/conform/properties/protocols.ts";
import { LANES, search } from "../../src/testing/conform/property.ts";
import { Tenants } from "../../src/testing/conform/tenants.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";
import { allowLongRuns, runs } from "../support/runs.ts";

allowLongRuns();

const bindings = { "*": { policy_key: "open" }, "delete_*": { verdict: "block" }, "issue_*": { verdict: "ask" } };
const gateway = await useGateway({
  rules: { bundle: fixtureBundle("history") },
  profiles: { enforced: { bindings } },
  // A generous time budget, so that no verdict depends on the clock.
  limits: { judge_ms: 20_000 },
});
const tenants = new Tenants(new GatewayClient(gateway.url, gateway.admin.key));
const deployment = new Deployment(await tenants.open(LANES, "enforced"), gateway.model, "scripted");
afterAll(() => deployment.close());

test.each([
  [noFragment.name, noFragment, 200],
  [sameVerdict.name, sameVerdict, 100],
])("%s", async (_name, property, usual) => {
  const { numRuns, seed } = runs(usual);
  const { failure, verdicts } = await search(property, deployment, { runs: numRuns, seed });
  expect(failure).toBeUndefined();
  expect(Math.min(verdicts.ACT, verdicts.ASK, verdicts.BLOCK)).toBeGreaterThan(0);
});
