// What the commands that talk to a running gateway share: their options and their client.

import { type Command, Option } from "commander";
import type { GatewayClient } from "../api/client.ts";
import { CountersignError } from "../base/errors.ts";
import { outboundFetch } from "../base/http/proxy.ts";
import { savedSession } from "./login/saved.ts";
import { JSON_OUTPUT } from "./options.ts";

export interface RemoteOptions {
  url: string;
  json?: boolean;
}

export const urlOption = (): Option =>
  new Option("--url <url>", "the gateway").env("COUNTERSIGN_URL").default("http://127.0.0.1:6381");

/** Adds a subcommand that takes `--url` and `--json`. */
export function remoteCommand(parent: Command, name: string): Command {
  return parent
    .command(name)
    .addOption(urlOption())
    .option(...JSON_OUTPUT)
    .addHelpText(
      "after",
      "\nThe key is read from COUNTERSIGN_KEY. Without it, the session of `countersign login` is used.",
    );
}

/** With no `/v1` and no last slash. */
export function gatewayUrl({ url }: Pick<RemoteOptions, "url">): string {
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password) {
    const message = "--url or COUNTERSIGN_URL must be an http or https address with no user name or password.";
    throw new CountersignError("invalid_setting", message);
  }
  // People paste the base URL that they gave their OpenAI client.
  return address.origin + address.pathname.replace(/(\/v1)?\/*$/, "");
}

export async function keyFor(url: string): Promise<string> {
  const key = process.env.COUNTERSIGN_KEY?.trim() || (await savedSession(url));
  if (key) return key;
  throw new CountersignError(
    "invalid_api_key",
    "Set COUNTERSIGN_KEY to a key of the gateway, or run `countersign login`.",
  );
}

export async function connect(options: Pick<RemoteOptions, "url">): Promise<GatewayClient> {
  const url = gatewayUrl(options);
  const key = await keyFor(url);
  const { GatewayClient } = await import("../api/client.ts");
  return new GatewayClient(url, key, outboundFetch);
}
