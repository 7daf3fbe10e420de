// The arguments of `countersign doctor`, `ready`, `backup`, `restore` and `apply`.

import type { Command } from "commander";
import { JSON_OUTPUT } from "../options.ts";
import { remoteCommand } from "../remote.ts";

export function addOperationCommands(program: Command): void {
  remoteCommand(program, "apply")
    .description("make a gateway's policy records match a file (admin)")
    .argument("<file>", "YAML or JSON, with a list named policies")
    .option("--dry-run", "show the difference, and change nothing")
    .action(async (file, options) => (await import("./apply.ts")).apply(file, options));

  program
    .command("doctor")
    .description("check the settings and all that they name, and change nothing")
    .option(...JSON_OUTPUT)
    .action(async (options) => (await import("./doctor/examine.ts")).doctor(options));

  program
    .command("ready")
    .description("exit with 0 if the gateway that the settings describe is ready; for a container's health check")
    .action(async () => (await import("./ready.ts")).ready());

  program
    .command("backup")
    .description("save the store that the settings name")
    .argument("<file>", "the file to write, or - for standard output")
    .action(async (file) => (await import("./backup.ts")).backup(file));

  program
    .command("restore")
    .description("fill the empty store that the settings name from a backup")
    .argument("<file>", "the backup, or - for standard input")
    .option("--keep-holds", "leave live holds live; only if no gateway has run on the old store since the backup")
    .action(async (file, options) => (await import("./backup.ts")).restore(file, options));
}
