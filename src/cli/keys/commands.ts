// The arguments of `countersign keys`.

import type { Command } from "commander";
import { ROLES } from "../../identity/caller.ts";
import { another } from "../options.ts";
import { remoteCommand } from "../remote.ts";

export function addKeyCommands(program: Command): void {
  const keys = program.command("keys").description("make, list and revoke a gateway's keys, with an admin key");

  remoteCommand(keys, "create")
    .description("make a key and print it, once")
    .argument("<principal>", "the person or service that will use it")
    .requiredOption("--role <role>", `${ROLES.join(", ")}; repeat it for several`, another)
    .option("--group <name>", "a group that approval terms can name; repeat it for several", another)
    .option("--profile <name>", "the profile that governs an agent's requests")
    .option("--no-profile", "make an agent's key that no profile governs, though the gateway has profiles")
    .option("--expires <when>", "a date or time in ISO 8601, or a lifetime such as 12h or 90d; default: never")
    .option("--tenant <name>", "default: your own")
    .action(async (principal, options) => (await import("./keys.ts")).create(principal, options));

  remoteCommand(keys, "list")
    .description("list keys, newest first")
    .option("--sessions", "list the sessions of single sign-on instead")
    .option("--tenant <name>", "default: your own")
    .action(async (options) => (await import("./keys.ts")).list(options));

  remoteCommand(keys, "revoke")
    .description("revoke a key or session; its votes on unreleased holds stop counting")
    .argument("<id>", "the key's id, as `keys list` shows it")
    .action(async (id, options) => (await import("./keys.ts")).revoke(id, options));

  remoteCommand(keys, "unpin")
    .description("revoke all of a person's sessions, and let their address sign in with another account")
    .argument("<address>", "their e-mail address")
    .option("--tenant <name>", "default: your own")
    .action(async (address, options) => (await import("./keys.ts")).unpin(address, options));
}
