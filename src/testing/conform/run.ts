// Runs every property against a gateway, over HTTP, with keys of its own.

import { GatewayClient } from "../../api/client.ts";
import { outboundFetch } from "../../base/http/proxy.ts";
import type { ScriptedModel } from "../model.ts";
import { Deployment } from "./deployment.ts";
import { badContract, replay, spelling } from "./properties/contract.ts";
import { liveText, staysWithheld } from "./properties/delivery.ts";
import { isolation } from "./properties/isolation.ts";
import { budgets, freezes } from "./properties/limits.ts";
import { forwarding } from "./properties/mcp.ts";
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
  staysWithheld,
  liveText,
  forwarding,
  budgets,
  freezes,
];

export interface ConformOptions extends PropertySearch {
  url: string;
  /** An admin key of the tenant `conform`, or the first admin key. */
  key: string;
  /** An admin key of a second tenant. The first admin key needs none. */
  otherKey?: string | undefined;
  /** An upstream of the gateway. The run takes over its `respond`. */
  model: ScriptedModel;
  /** The name that the gateway routes to that upstream. */
  modelName?: string;
  /** A profile of the gateway, under which streams, Responses and Messages are judged. Default: `conform`. */
  profile?: string;
  onFinding?(finding: PropertyResult): void;
}

export interface ConformReport {
  findings: PropertyResult[];
  /** The settings of a full run as YAML, if the gateway seems to lack some. */
  settings: string | undefined;
  hasSecondTenant: boolean;
}

/** Stops at the first property that fails. Its keys are revoked however it ends. */
export async function conform(options: ConformOptions): Promise<ConformReport> {
  const { url, key, otherKey, model, modelName = "scripted", profile, onFinding } = options;
  const tenants = new Tenants(
    new GatewayClient(url, key, outboundFetch),
    otherKey ? new GatewayClient(url, otherKey, outboundFetch) : undefined,
  );
  const findings: PropertyResult[] = [];
  let deployment: Deployment | undefined;
  let lacksSettings = false;
  try {
    const clients = await tenants.open(LANES, profile);
    deployment = new Deployment(clients, model, modelName);
    await deployment.checkUpstream();
    for (const [at, property] of PROPERTIES.entries()) {
      const finding = await search(property, deployment, { ...options, seed: options.seed * PROPERTIES.length + at });
      findings.push(finding);
      onFinding?.(finding);
      if (finding.failure) break;
      lacksSettings ||= property.needs === "reference" && finding.exercised === 0;
    }
    const settings = lacksSettings ? deployment.settings : undefined;
    return { findings, settings, hasSecondTenant: clients.other !== undefined };
  } finally {
    await Promise.all([tenants.close(), deployment?.close()]);
  }
}
