import type { Settings } from "../base/settings/settings.ts";
import type { Contracts } from "../contract/contracts.ts";
import type { Collections } from "../identity/collections.ts";
import type { Judge } from "../judge/judge.ts";
import type { Signer } from "../receipts/signer.ts";
import type { Upstream } from "../upstream/upstream.ts";
import type { SettleDeps } from "./govern.ts";
import type { Idempotency } from "./idempotency.ts";
import type { RecallDeps } from "./recall.ts";

/** What the stages work with. */
export interface PipelineDeps extends RecallDeps, SettleDeps {
  settings: Settings;
  collections: Collections;
  contracts: Contracts;
  idempotency: Idempotency;
  upstream: Upstream;
  judge: Judge;
  signer: Signer;
}
