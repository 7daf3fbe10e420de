// Starts the upstream, the peer and the gateway, each in a process of its own on loopback.

import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../src/base/package.ts";
import { DEMO_BUNDLE } from "../../src/policy/shipped.ts";
import { Client } from "../../src/testing/client.ts";
import { buildBundle } from "../../src/workbench/build.ts";
import { MAIN } from "../../test/support/command.ts";
import type { FreshStore } from "../../test/support/database.ts";
import { installed } from "./install.ts";
import { freePort, type Running, serveOn } from "./processes.ts";

const PEER = "@portkey-ai/gateway@1.15.2";

export async function startUpstream(): Promise<Running> {
  const port = await freePort();
  return serveOn(port, [packagePath("bench/support/upstream.js"), String(port)]);
}

export async function startPeer(): Promise<Running> {
  const entry = join(installed(PEER), "build/start-server.js");
  const port = await freePort();
  const args = ["--require", packagePath("bench/support/loopback.cjs"), entry, `--port=${port}`, "--headless"];
  return serveOn(port, args, { env: { NODE_ENV: "production" } });
}

export interface RunningGateway extends Running {
  admin: Client;
}

const ADMIN_KEY = `cs_${randomUUID()}`;
const bindings = { "*": { policy_key: "support" } };

/** `countersign serve`, with the demo's rules or those in the folder `rules`, and otherwise default settings. */
export async function startServe(
  store: FreshStore,
  upstream?: Running,
  settings: object = {},
  rules?: string,
): Promise<RunningGateway> {
  const bundle = rules ? join(store.dataDir, "rules.tar.gz") : DEMO_BUNDLE;
  if (rules) writeFileSync(bundle, await buildBundle(packagePath(rules)));
  const port = await freePort();
  const file = join(store.dataDir, "countersign.yaml");
  const whole = {
    port,
    grpc_port: 0,
    log_level: "warn",
    data_dir: store.dataDir,
    database_url: store.url,
    admin_key: ADMIN_KEY,
    upstreams: upstream && { default: { url: `${upstream.url}/v1` } },
    rules: { bundle },
    profiles: {
      enforce: { bindings },
      asks: { bindings: { "*": { ...bindings["*"], verdict: "ask" } } },
    },
    ...settings,
  };
  writeFileSync(file, JSON.stringify(whole));
  const env = { COUNTERSIGN_CONFIG: file, NODE_OPTIONS: process.env.BENCH_NODE_OPTIONS };
  const running = await serveOn(port, [MAIN, "serve"], { env });
  const admin = new Client(running, ADMIN_KEY);
  return { ...running, admin };
}
