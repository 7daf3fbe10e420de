// The arguments of `countersign connect`.

import { Argument, type Command } from "commander";
import { JSON_OUTPUT } from "../options.ts";
import { urlOption } from "../remote.ts";
import { CLIENT_SETUPS } from "./clients.ts";

export function addConnectCommand(program: Command): void {
  program
    .command("connect")
    .description("print the settings that put an agent or an SDK behind the gateway, and the profile that it needs")
    .addArgument(new Argument("<client>").choices(Object.keys(CLIENT_SETUPS)))
    .addOption(urlOption())
    .option("--models", "for codex: read its catalogue of models from standard input, and print it with direct tools")
    .option(...JSON_OUTPUT)
    .action(async (client, options) => (await import("./connect.ts")).printSetup(client, options));
}
