// `countersign login` and `logout`

import { once } from "node:events";
import { rm } from "node:fs/promises";
import { createServer, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import open from "open";
import { GatewayClient } from "../../api/client.ts";
import type { SignInStart } from "../../api/routes/sign-in.ts";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { outboundFetch } from "../../base/http/proxy.ts";
import { visible } from "../../base/text.ts";
import type { NewKey } from "../../identity/keys.ts";
import { fields } from "../output.ts";
import { gatewayUrl } from "../remote.ts";
import { replaceFile } from "../replace.ts";
import { savedSession, sessionFile } from "./saved.ts";

const TIMEOUT_MINUTES = 10;

async function listen(port: number): Promise<Server> {
  const server = createServer();
  try {
    await once(server.listen(port, "127.0.0.1"), "listening");
    return server;
  } catch (error) {
    throw new CountersignError("invalid_setting", `Cannot listen on port ${port} (--port): ${messageOf(error)}`);
  }
}

/** The query of the first request that has this state. Any page in the browser can send others. */
function answerTo(server: Server, state: string | null): Promise<string> {
  return new Promise((resolve, reject) => {
    const late = new CountersignError("sign_in_failed", `Nobody signed in within ${TIMEOUT_MINUTES} minutes.`);
    setTimeout(reject, TIMEOUT_MINUTES * 60_000, late).unref();
    server.on("request", ({ url = "" }, response) => {
      const answer = new URLSearchParams(url.slice(url.indexOf("?") + 1));
      if (answer.get("state") !== state) return void response.writeHead(404).end();
      response.writeHead(200, { "content-type": "text/plain; charset=utf-8" });
      response.end("You can close this tab and return to the terminal.", () => resolve(String(answer)));
    });
  });
}

export async function login(options: { url: string; browser: boolean; port?: number }): Promise<void> {
  const client = new GatewayClient(gatewayUrl(options), "", outboundFetch);
  const server = await listen(options.port ?? 0);
  try {
    const { port } = server.address() as AddressInfo;
    const { url, verifier } = await client.send<SignInStart>("POST", "/v1/sign-in", { query: { port } });
    const page = new URL(url);
    const answer = answerTo(server, page.searchParams.get("state"));
    console.error(`Sign in at this address, in a browser on this machine:\n\n${visible(page.href)}\n`);
    // With no browser, the printed address serves.
    if (options.browser && /^https?:$/.test(page.protocol)) await open(page.href).catch(() => {});
    const session = await client.post<NewKey>("/v1/sign-in/finish", { answer: await answer, verifier, port });
    await replaceFile(sessionFile(client.url), [JSON.stringify({ key: session.key })], 0o600);
    const { principal, roles, groups, expires_at } = session;
    console.log(
      fields({ "Signed in": principal, Roles: roles.join(", "), Groups: groups.join(", "), Until: expires_at }),
    );
    if (process.env.COUNTERSIGN_KEY?.trim()) console.error("\nCommands use COUNTERSIGN_KEY for as long as it is set.");
  } finally {
    server.close().closeAllConnections();
  }
}

export async function logout(options: { url: string }): Promise<void> {
  const url = gatewayUrl(options);
  const key = await savedSession(url);
  if (!key) return console.log(`Not signed in to ${url}.`);
  // The file stays if the gateway could not be told, so that the command can be run again.
  await new GatewayClient(url, key, outboundFetch).post("/v1/sign-out", undefined).catch((error: CountersignError) => {
    if (error.code !== "invalid_api_key") throw error;
  });
  await rm(sessionFile(url), { force: true });
  console.log("Signed out.");
}
