// The parts that give a call its verdict.

import type { Environment } from "../base/settings/load.ts";
import { Contracts } from "../contract/contracts.ts";
import { ProfileSource } from "../contract/profile-source.ts";
import { SchemaChecker } from "../contract/schema/checker.ts";
import { DEFAULT_TENANT } from "../identity/caller.ts";
import { Collections } from "../identity/collections.ts";
import { Freezes } from "../identity/freezes.ts";
import { type EvidenceDeps, findEvidence } from "../judge/evidence.ts";
import { Judge } from "../judge/judge.ts";
import { Lookups } from "../judge/lookups.ts";
import { Observer } from "../judge/observer.ts";
import { Decisions } from "../judge/outcomes/decisions.ts";
import { Policies } from "../judge/outcomes/policies.ts";
import { Tally } from "../judge/outcomes/tally.ts";
import { parseInSandbox } from "../judge/parsers/arguments.ts";
import { openSandbox } from "../judge/sandbox.ts";
import { Shadow } from "../judge/shadow.ts";
import { Rules } from "../policy/rules.ts";
import { BundleSource } from "../policy/source.ts";
import { recordBundle } from "../receipts/bundles.ts";
import { recordProfiles } from "../receipts/profiles.ts";
import type { Infrastructure, RegisterCloser } from "./infrastructure.ts";

export interface Judging extends EvidenceDeps {
  bundles: BundleSource;
  contracts: Contracts;
  profiles: ProfileSource;
  observer: Observer;
  shadow: Shadow;
  freezes: Freezes;
  judge: Judge;
  decisions: Decisions;
}

export async function openJudging(
  infrastructure: Infrastructure,
  own: RegisterCloser,
  env: Environment | undefined,
): Promise<Judging> {
  const { settings, log, sandbox, db, bus, ledger } = infrastructure;
  const bundles = own(
    await BundleSource.open({
      settings: settings.rules,
      log,
      async beforeUse(bundle, role, owner) {
        await recordBundle(ledger, DEFAULT_TENANT, bundle, role);
        if (!owner) return;
        const [name, profile] = owner;
        await recordProfiles(ledger, DEFAULT_TENANT, new Map([[name, { profile, bundle_digest: bundle.digest }]]), {
          all: false,
        });
      },
    }),
  );
  const schemas = new SchemaChecker(sandbox);
  const contracts = new Contracts(schemas, settings);
  const profiles = own(await ProfileSource.open({ settings, contracts, bundles, ledger, log, env }));

  const shadowSandbox = bundles.shadow ? own(openSandbox(settings.limits, log)) : sandbox;
  const shadow = new Shadow({ bundles, rules: new Rules(shadowSandbox), sandbox: shadowSandbox, log });
  const evidence = {
    collections: new Collections(db, bus),
    policies: new Policies(db, bus),
    tally: new Tally(db, bus),
  };
  const lookups = own(new Lookups(settings.lookups, settings.limits));
  const freezes = new Freezes(infrastructure);
  const judge = new Judge({
    freezes,
    lookUp: (query) => lookups.find(query),
    findEvidence: (binding, query) => findEvidence(evidence, binding, query),
    now: () => new Date(),
    schemas,
    rules: new Rules(sandbox),
    parseArguments: (bindings, call, lane) => parseInSandbox(sandbox, bindings, call, lane),
    bundles,
    shadow,
    limits: settings.limits,
  });
  return {
    ...evidence,
    bundles,
    contracts,
    profiles,
    observer: own(new Observer(infrastructure)),
    shadow,
    freezes,
    judge,
    decisions: new Decisions({ db, database: infrastructure.database, bus, ...evidence }),
  };
}
