// `countersign serve`

import { setFlagsFromString } from "node:v8";
import { createLog } from "../base/log.ts";
import { loadSettings } from "../base/settings/load.ts";
import type { FirstKeys } from "../identity/first-keys.ts";
import { openDatabase } from "../store/database.ts";
import { fields } from "./output.ts";
import { interrupted } from "./signals.ts";

function describeKeys({ admin, agent, approver, collection_id }: FirstKeys): string {
  const shown = fields({
    "  admin key": admin,
    "  agent key": agent,
    "  approver key": approver,
    "  default collection": collection_id,
  });
  const next = agent
    ? "The agent key has no profile, so only its requests with tool_advice are judged."
    : "With the admin key, make each agent's: countersign keys create NAME --role agent --profile PROFILE";
  return `These keys were made for the new store. They are shown only this once.\n${shown}\n${next}\n`;
}

/** Each of these earns about a tenth of the throughput. */
function tuneGarbageCollection(): void {
  // After one burst V8 may decide that a request's objects are long-lived, and make them in the old heap from then on.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // Otherwise every 64 MB of buffers starts a full collection. Other releases of V8 lack the flag, and say so.
  if (process.versions.v8.startsWith("13.")) setFlagsFromString("--external-memory-accounted-in-global-limit");
}

export async function serve(): Promise<void> {
  tuneGarbageCollection();
  const settings = loadSettings(process.env);
  const log = createLog(settings.log_level);
  const stop = interrupted();
  // The store takes longest, so it opens while the rest of the code loads.
  const database = openDatabase({ url: settings.database_url, dataDir: settings.data_dir, log });
  database.catch(() => {});
  const { startApp } = await import("../app/app.ts");
  const app = await startApp(settings, log, {
    database,
    env: process.env,
    onFirstKeys: (keys) => console.log(describeKeys(keys)),
  });
  console.log(`Countersign is listening on ${app.url}`);
  console.log(`gRPC is on ${app.grpcAddress}`);
  if (Object.keys(settings.upstreams).length === 0) {
    console.log("No upstream is set, so chat answers 503. Set COUNTERSIGN_UPSTREAM_URL.");
  }
  log.info({ signal: await stop }, "shutting down");
  await app.close();
}
