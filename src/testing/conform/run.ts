// Runs every property against a gateway, over HTTP, in tenants of its own.

import { GatewayClient } from "../../api/client.ts";
import type { ScriptedModel } from "../model.ts";
import { Deployment } from "./deployment.ts";
import { badContract, replay, spelling } from "./properties/contract.ts";
import { isolation } from "./properties/isolation.ts";
import { noFragment, relaying, sameVerdict } from "./properties/protocols.ts";
import { receipts } from "./properties/receipts.ts";
import { splitting } from "./properties/streams.ts";
import { annotate, block, doubt, hold } from "./properties/verdicts.ts";
import { LANES, type PropertyResult, type PropertySearch, search } from "./property.ts";
import { Tenants } from "./tenants.ts";

export const PROPERTIES = [
  badContract,
  hold,
  annotate,
  doubt,
  block,
  receipts,
  spelling,
  replay,
  isolation,
  splitting,
  relaying,
  noFragment,
  sameVerdict,
];

export interface ConformOptions extends PropertySearch {
  url: string;
  /** The first admin key. */
  key: string;
  /** The gateway's upstream. The run takes over its `respond`. */
  model: ScriptedModel;
  /** The name that the gateway routes to that upstream. */
  modelName?: string;
  /** A profile of the gateway, under which streams, Responses and Messages are judged as well. */
  profile?: string;
  onFinding?(finding: PropertyResult): void;
}

/** Stops at the first property that fails. Its keys are revoked however it ends. */
export async function conform(options: ConformOptions): Promise<PropertyResult[]> {
  const { url, key, model, modelName = "scripted", profile, onFinding } = options;
  const tenants = new Tenants(new GatewayClient(url, key));
  const findings: PropertyResult[] = [];
  let deployment: Deployment | undefined;
  try {
    deployment = new Deployment(await tenants.open(LANES, profile), model, modelName);
    await deployment.checkUpstream(model.url);
    for (const [at, property] of PROPERTIES.entries()) {
      if (property.needsProfile && !profile) continue;
      const finding = await search(property, deployment, { ...options, seed: options.seed * PROPERTIES.length + at });
      findings.push(finding);
      onFinding?.(finding);
      if (finding.failure) break;
    }
    return findings;
  } finally {
    await Promise.all([tenants.close(), deployment?.close()]);
  }
}
