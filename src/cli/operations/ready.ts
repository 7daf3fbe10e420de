// `countersign ready`

import { loadSettings } from "../../config/load.ts";
import { probe } from "../../operations/probe.ts";
import { EXIT } from "../exit.ts";

export async function ready(): Promise<void> {
  const isReady = (await probe(loadSettings(process.env), "/v1/health/ready"))?.status === "ok";
  console.log(isReady ? "ready" : "not ready");
  if (!isReady) process.exitCode = EXIT.failed;
}
