// What a run knows of the gateway under test: its keys, its model, and the rules that it says it ran.

import { createLocalJWKSet, type JSONWebKeySet, type JWTVerifyGetKey } from "jose";
import { CountersignError } from "../../base/errors.ts";
import { writeJson } from "../../base/json/value.ts";
import { createLog } from "../../base/log.ts";
import { openSandbox } from "../../judge/sandbox.ts";
import { type Bundle, loadBundle } from "../../policy/bundle.ts";
import { Rules } from "../../policy/rules.ts";
import type { Ruling } from "../../policy/ruling.ts";
import { textsOf } from "../../receipts/lines.ts";
import type { Receipt } from "../../receipts/receipt.ts";
import type { Client } from "../client.ts";
import type { ScriptedModel } from "../model.ts";
import { errorReply, type ScriptedReply } from "../script.ts";
import { mcpServer } from "./mcp-server.ts";
import { throwIfLimited, withRetries } from "./retry.ts";
import { settingsText } from "./settings.ts";
import type { TenantClients } from "./tenants.ts";

export interface Stub {
  reply: ScriptedReply;
  /** Requests that reached the model. */
  arrivals: number;
}

const JUDGE_MS = 30_000;

export class Deployment {
  readonly clients: TenantClients;
  readonly modelName: string;
  /** What to add to the gateway's settings for a full run, as YAML. */
  readonly settings: string;
  /** How long the model waits for a client to get its first words. */
  streamPatienceMs = 15_000;
  /** Requests that must never reach the model, by `user`, and whether one has. */
  readonly refused = { users: new Set<string>(), arrived: false };
  readonly #stubs = new Map<string, Stub>();
  readonly #bundles = new Map<string, Promise<Bundle | undefined>>();
  readonly #sandbox = openSandbox({ judge_ms: JUDGE_MS }, createLog("silent"));
  readonly #rules = new Rules(this.#sandbox);
  #keys: Promise<JWTVerifyGetKey> | undefined;

  constructor(clients: TenantClients, model: ScriptedModel, modelName: string) {
    this.clients = clients;
    this.modelName = modelName;
    this.settings = settingsText({ modelUrl: model.url, modelName, tenant: clients.own.name });
    model.mcp = mcpServer((args) => {
      const stub = this.#stubs.get(String(args.case));
      if (stub) stub.arrivals++;
    });
    model.respond = ({ body }) => {
      this.refused.arrived ||= this.refused.users.has(body.user);
      const stub = this.#stubs.get(body.user);
      if (!stub) return errorReply(400, "This request is no part of the conformance run.");
      stub.arrivals++;
      return stub.reply;
    };
  }

  /** Until `forget`, the model gives this reply to requests with this `user`, a field that rules do not see. */
  stub(user: string, reply: ScriptedReply): Stub {
    const stub = { reply, arrivals: 0 };
    this.#stubs.set(user, stub);
    return stub;
  }

  forget(user: string): void {
    this.#stubs.delete(user);
  }

  /** Throws unless a plain request reaches the model. */
  async checkUpstream(): Promise<void> {
    const stub = this.stub("probe", errorReply(400, "The scripted model was reached."));
    const agent = this.clients.own.agents[0] as Client;
    const answer = await withRetries(() => agent.chat({ model: this.modelName, user: "probe" }).then(throwIfLimited));
    if (stub.arrivals > 0) return;
    const lines = [
      `A request for the model ${this.modelName} did not reach the scripted model. It got ${answer.status}: ${answer.text}`,
      "Add these to the gateway's settings, beside its own upstreams and profiles, and restart it:",
      this.settings,
    ];
    throw new CountersignError("invalid_setting", lines.join("\n\n"));
  }

  publicKeys(): Promise<JWTVerifyGetKey> {
    const { api } = this.clients.own;
    this.#keys ??= withRetries(() => api.get<JSONWebKeySet>("/.well-known/jwks.json")).then(createLocalJWKSet);
    return this.#keys;
  }

  /** What the receipt's bundle answers to its input, when run here. Undefined if the ledger lacks the bundle. */
  async ruling({ bundle_digest: digest, input }: Receipt): Promise<Ruling | undefined> {
    if (!this.#bundles.has(digest)) this.#bundles.set(digest, this.#exported(digest));
    const bundle = await this.#bundles.get(digest);
    return bundle && this.#rules.evaluate(bundle, writeJson(input), "");
  }

  close(): Promise<void> {
    return this.#sandbox.close();
  }

  /** A bundle comes before the first entry that it judged, so the rest of the export is left unread. */
  async #exported(digest: string): Promise<Bundle | undefined> {
    const { body } = await withRetries(() => this.clients.own.api.open("GET", "/v1/receipts/export"));
    for await (const text of body ? textsOf(body) : []) {
      const line = text && JSON.parse(text);
      if (line.digest === digest) return loadBundle(Buffer.from(line.archive_base64, "base64"));
    }
    return undefined;
  }
}
