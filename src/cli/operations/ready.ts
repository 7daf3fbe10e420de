// `countersign ready`: asks the gateway that these settings describe, from its own machine.

import { get as getHttp, type IncomingMessage } from "node:http";
import { get as getHttps } from "node:https";
import { json } from "node:stream/consumers";
import { loadSettings } from "../../base/settings/load.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { EXIT } from "../exit.ts";

const TIMEOUT_MS = 5000;
const LOOPBACK_OF: Record<string, string> = { "0.0.0.0": "127.0.0.1", "::": "::1" };

/** The body of an open route. Undefined unless it answers 200 with JSON. */
export function probe({ host, port, tls }: Settings, path: string): Promise<Record<string, unknown> | undefined> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  // The certificate is for a public name, and nothing secret is sent.
  const options = { host: LOOPBACK_OF[host] ?? host, port, path, signal, agent: false, rejectUnauthorized: false };
  return new Promise<IncomingMessage>((resolve, reject) =>
    (tls ? getHttps : getHttp)(options, resolve).on("error", reject),
  )
    .then(async (response) => {
      const body = (await json(response)) as Record<string, unknown>;
      return response.statusCode === 200 ? body : undefined;
    })
    .catch(() => undefined);
}

export async function ready(): Promise<void> {
  const isReady = (await probe(loadSettings(process.env), "/v1/health/ready"))?.status === "ok";
  console.log(isReady ? "ready" : "not ready");
  if (!isReady) process.exitCode = EXIT.failed;
}
