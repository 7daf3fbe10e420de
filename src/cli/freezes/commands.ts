// The arguments of `countersign freeze`, `unfreeze` and `freezes`.

import type { Command } from "commander";
import { remoteCommand } from "../remote.ts";

const withTarget = (command: Command): Command =>
  command
    .argument("[principal]", "an agent, with all its keys")
    .option("--profile <name>", "every key with this profile")
    .option("--tool <name>", "this tool, whoever calls it; * stands for any text");

export function addFreezeCommands(program: Command): void {
  withTarget(remoteCommand(program, "freeze"))
    .description("block every call of an agent, profile or tool at once (admin)")
    .action(async (principal, options) => (await import("./freezes.ts")).freeze({ ...options, principal }));

  withTarget(remoteCommand(program, "unfreeze"))
    .description("lift a freeze (admin)")
    .action(async (principal, options) => (await import("./freezes.ts")).unfreeze({ ...options, principal }));

  remoteCommand(program, "freezes")
    .description("list the freezes in force")
    .action(async (options) => (await import("./freezes.ts")).list(options));
}
