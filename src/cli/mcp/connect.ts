// `countersign mcp connect`

import { once } from "node:events";
import { createInterface } from "node:readline";
import { CountersignError } from "../../base/errors.ts";
import { isServerName } from "../../base/settings/mcp.ts";
import { visible } from "../../base/text.ts";
import { Bridge } from "../../protocols/mcp/bridge.ts";
import { AGENT_KEY } from "../connect/clients.ts";
import { gatewayUrl, type RemoteOptions } from "../remote.ts";
import { whileWatched } from "../signals.ts";

interface ConnectOptions extends Pick<RemoteOptions, "url"> {
  session?: string;
}

const HEADER_TEXT = /^[!-~]+$/;

function headersOf({ session }: ConnectOptions): Record<string, string> {
  const key = (process.env[AGENT_KEY] || process.env.COUNTERSIGN_KEY)?.trim() ?? "";
  if (!HEADER_TEXT.test(key)) {
    const message = `Set ${AGENT_KEY} to an agent's key, in the environment that the client gives its server.`;
    throw new CountersignError("invalid_api_key", message);
  }
  if (session !== undefined && !HEADER_TEXT.test(session)) {
    throw new CountersignError("invalid_setting", "--session must be printable ASCII, with no spaces.");
  }
  return { authorization: `Bearer ${key}`, ...(session && { "x-session-id": session }) };
}

export async function connect(server: string, options: ConnectOptions): Promise<void> {
  if (!isServerName(server)) {
    throw new CountersignError("not_found", `${JSON.stringify(server)} is not the name of a server in mcp_servers.`);
  }
  const [given, path] = [gatewayUrl(options), `/mcp/${server}`];
  const bridge = new Bridge({
    // People paste the address that they gave an HTTP client.
    url: given.endsWith(path) ? given : given + path,
    headers: headersOf(options),
    write: (line) => void process.stdout.write(`${line}\n`),
    warn: (message) => console.error(visible(message)),
  });
  if (process.stdin.isTTY)
    console.error("Waiting for MCP messages. Give this command to a client as its stdio server.");
  const lines = createInterface({ input: process.stdin }).on("line", (line) => bridge.take(line));
  await Promise.race([once(lines, "close").then(() => bridge.finish()), once(whileWatched().signal, "abort")]);
  process.stdin.destroy();
  await bridge.close();
}
