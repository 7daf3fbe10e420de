// A whole deployment: the store, its replicas, a scripted model, a webhook receiver and keys.

import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { SETTINGS, script } from "../../src/cli/demo/tour.ts";
import { Client } from "../../src/testing/client.ts";
import { type Responder, type ScriptedModel, startModel } from "../../src/testing/model.ts";
import { Replica } from "./replica.ts";
import type { Rig } from "./rig.ts";
import { type Service, startPostgres, startRedis } from "./services.ts";

export type Store = "embedded" | "postgres";

export interface Deployment {
  /** One on the embedded store, and two on PostgreSQL. */
  replicas: [Replica, ...Replica[]];
  postgres?: Service;
  redis?: Service;
  model: ScriptedModel;
  /** The folder of the write-ahead log. */
  wal: string;
  /** Each delivered webhook, as its type and its hold's id. */
  delivered: Set<string>;
  admin: Client;
  agent: Client;
  approvers: Client[];
}

interface Options {
  /** The folder that the store goes in. */
  disk?: string;
  settings?: object;
  /** On PostgreSQL, it is asked for each replica in turn. */
  ownSettings?(databaseUrl: string): Promise<object>;
}

const respond: Responder = (request) => {
  const { response_format, messages } = request.body;
  if (!response_format) return script(request);
  return JSON.stringify({ facts: [{ content: messages.at(-1).content, profile_key: "last_request", replaces: [] }] });
};

async function receiveWebhooks(rig: Rig, delivered: Set<string>): Promise<string> {
  const server = createServer(async (request, response) => {
    // A killed sender leaves its request unfinished.
    const event = await text(request).then(JSON.parse, () => undefined);
    if (event) delivered.add(`${event.type} ${event.data.id}`);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  rig.defer(() => server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export async function deploy(rig: Rig, store: Store, options: Options = {}): Promise<Deployment> {
  const { disk = rig.path, settings, ownSettings } = options;
  const model = await startModel({ respond });
  rig.defer(() => model.close());
  const data = join(disk, store);
  const postgres = store === "postgres" ? await startPostgres(rig, data) : undefined;
  const redis = postgres && (await startRedis(rig));
  const delivered = new Set<string>();
  const whole = {
    ...SETTINGS,
    ...(postgres ? { database_url: postgres.url, redis_url: redis?.url } : { data_dir: data }),
    admin_key: `cs_${randomBytes(24).toString("hex")}`,
    upstreams: { default: { url: model.url } },
    webhooks: [{ url: await receiveWebhooks(rig, delivered), secret: `whsec_${randomBytes(32).toString("base64")}` }],
    // A timeout would hold a call that the rules allow, which no fault here has caused.
    limits: { judge_ms: 5000 },
    ...settings,
  };
  const create = async (name: string): Promise<Replica> =>
    Replica.create(rig, name, { ...whole, ...(postgres && (await ownSettings?.(postgres.url))) });
  const replicas: Deployment["replicas"] = [await create("first")];
  if (postgres) replicas.push(await create("second"));
  // Together, so that they race to migrate.
  for (const start of await Promise.allSettled(replicas.map((replica) => replica.start()))) {
    if (start.status === "rejected") throw start.reason;
  }
  const admin = new Client(replicas[0], whole.admin_key);
  const approver = (principal: string) => admin.newKey({ principal, roles: ["approver"], groups: ["finance"] });
  return {
    replicas,
    postgres,
    redis,
    model,
    wal: join(data, postgres ? "" : "store", "pg_wal"),
    delivered,
    admin,
    agent: await admin.newKey({ principal: "support-bot", roles: ["agent"], profile: "support" }),
    approvers: [await approver("finance-lead"), await approver("finance-clerk")],
  };
}
