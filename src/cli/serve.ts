// `countersign serve`

import { startApp } from "../app.ts";
import { loadSettings } from "../config/load.ts";
import type { FirstKeys } from "../identity/first-keys.ts";
import { createLog } from "../log.ts";
import { interrupted } from "./signals.ts";

function describeKeys({ admin, agent, approver, collection_id }: FirstKeys): string {
  return `These keys were made for the new store. They are shown only this once.
  admin key           ${admin}
  agent key           ${agent}
  approver key        ${approver}
  default collection  ${collection_id}
`;
}

export async function serve(): Promise<void> {
  const settings = loadSettings(process.env);
  const log = createLog(settings.log_level);
  const stop = interrupted();
  const app = await startApp(settings, log, { onFirstKeys: (keys) => console.log(describeKeys(keys)) });
  console.log(`Countersign is listening on ${app.url}`);
  console.log(`gRPC is on ${app.grpcAddress}`);
  if (Object.keys(settings.upstreams).length === 0) {
    console.log("No upstream is set, so chat answers 503. Set COUNTERSIGN_UPSTREAM_URL.");
  }
  log.info({ signal: await stop }, "shutting down");
  await app.close();
}
