// `countersign ready`

import { loadSettings } from "../../base/settings/load.ts";
import { EXIT } from "../exit.ts";
import { probe } from "./probe.ts";

export async function ready(): Promise<void> {
  const isReady = (await probe(loadSettings(process.env), "/v1/health/ready"))?.status === "ok";
  console.log(isReady ? "ready" : "not ready");
  if (!isReady) process.exitCode = EXIT.failed;
}
