// The real gateway, in this process, on loopback, in front of a scripted model.

import { randomUUID } from "node:crypto";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type App, type Hooks, startApp } from "../app/app.ts";
import type { JsonObject } from "../base/json/value.ts";
import { createLog } from "../base/log.ts";
import { parseSettings } from "../base/settings/load.ts";
import type { Settings } from "../base/settings/settings.ts";
import type { FunctionTool } from "./arbitraries/tools.ts";
import { Client } from "./client.ts";
import { type ScriptedModel, startModel } from "./model.ts";
import { type PlainCall, type ProposalResult, type ProposeOptions, propose } from "./propose.ts";
import { prepareStore } from "./store.ts";

export interface BuiltPolicy {
  /** The bundle's `.tar.gz`. */
  archive: Uint8Array;
  tools: FunctionTool[];
}

export interface GatewayOptions {
  /** From `loadPolicy`. Its rules judge every call. */
  policy?: BuiltPolicy;
  /** The profile of `agent`, as in `countersign.yaml`. With a policy, the default leaves every tool to its rules. */
  profile?: JsonObject;
  /** As in `countersign.yaml`. The environment is not read. With no `data_dir`, a temporary one is used. */
  settings?: JsonObject;
  /** Default: a new one, which closes with the gateway. */
  model?: ScriptedModel;
  /** Checks every reply and event against the OpenAPI document. `close` then throws if any did not fit. */
  checkReplies?: boolean;
}

export interface Gateway {
  readonly url: string;
  /** Host and port. */
  readonly grpcAddress: string;
  readonly settings: Settings;
  model: ScriptedModel;
  /** The first admin key. Its `newKey` makes others. */
  admin: Client;
  /** An agent key of the principal `agent`. It has a profile only if a policy or a profile was given. */
  agent: Client;
  /** The latest log lines. */
  logs: string[];
  /** Has the model propose the call to `agent`, after the proposals before it. */
  propose(call: PlainCall, options?: ProposeOptions): Promise<ProposalResult>;
  /** On the same store. `changes` replace top-level settings, and `whileDown` runs in between. */
  restart(changes?: JsonObject, whileDown?: () => unknown): Promise<void>;
  close(): Promise<void>;
}

const PROFILE = "test";
/** Rules that run out of time give ASK, so on a busy machine a verdict would depend on the clock. */
const PATIENT = { judge_ms: 10_000 };
const KEPT_LINES = 10_000;
const KEPT_MISMATCHES = 20;

function replyChecks(mismatches: Set<string>): Hooks {
  return {
    async onServer(server, routes) {
      const { documentOf } = await import("../api/openapi/document.ts");
      const { ReplyChecker } = await import("./replies.ts");
      const checker = new ReplyChecker(documentOf(routes), (mismatch) => {
        if (mismatches.size < KEPT_MISMATCHES) mismatches.add(mismatch);
      });
      server.prependListener("request", (request, response) => checker.watch(request, response));
    },
  };
}

export async function startGateway(options: GatewayOptions = {}): Promise<Gateway> {
  const { policy, profile = policy && { bindings: { "*": {} } } } = options;
  if (policy && !policy.archive) throw new TypeError("The option policy takes what `await loadPolicy(folder)` gives.");
  const model = options.model ?? (await startModel());
  const folder = await mkdtemp(join(tmpdir(), "countersign-"));
  const bundle = join(folder, "rules.tar.gz");
  const logs: string[] = [];
  const lines = { write: (line: string) => logs.push(line) > KEPT_LINES && logs.shift() };
  let given: JsonObject = {
    port: 0,
    grpc_port: 0,
    data_dir: folder,
    admin_key: `cs_${randomUUID()}`,
    upstreams: { default: { url: model.url } },
    ...options.settings,
    ...(policy && { rules: { ...(options.settings?.rules as JsonObject), bundle } }),
    ...(profile && {
      profiles: { ...(options.settings?.profiles as JsonObject), [PROFILE]: profile },
      limits: { ...PATIENT, ...(options.settings?.limits as JsonObject) },
    }),
  };
  let settings: Settings;
  let app: App | undefined;
  const mismatches = new Set<string>();
  const start = async (): Promise<void> => {
    settings = parseSettings(structuredClone(given));
    app = await startApp(
      settings,
      createLog(settings.log_level, lines),
      options.checkReplies ? replyChecks(mismatches) : {},
    );
  };
  const close = async (): Promise<void> => {
    // The model first, so that no request is left waiting on a reply that it was scripted never to give.
    if (!options.model) await model.close();
    await app?.close();
    await rm(folder, { recursive: true, force: true });
    if (mismatches.size > 0) throw new Error(["Replies did not fit /openapi.json:", ...mismatches].join("\n"));
  };
  const place = {
    get url() {
      return app?.url ?? "";
    },
  };

  try {
    if (policy) await writeFile(bundle, policy.archive);
    if (given.data_dir === folder && !given.database_url) await prepareStore(folder);
    await start();
    const admin = new Client(place, String(given.admin_key));
    const agent = await admin.newKey({ principal: "agent", roles: ["agent"], profile: profile && PROFILE });
    let proposals: Promise<unknown> = Promise.resolve();
    return {
      get url() {
        return place.url;
      },
      get grpcAddress() {
        return app?.grpcAddress ?? "";
      },
      get settings() {
        return settings;
      },
      model,
      admin,
      agent,
      logs,
      propose(call, how) {
        const result = proposals.then(() => propose({ model, agent, tools: policy?.tools }, call, how));
        proposals = result.catch(() => {});
        return result;
      },
      async restart(changes, whileDown) {
        await app?.close();
        await whileDown?.();
        given = { ...given, ...changes };
        await start();
      },
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
