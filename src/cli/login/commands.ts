// The arguments of `countersign login` and `logout`.

import type { Command } from "commander";
import { positiveInteger } from "../options.ts";
import { urlOption } from "../remote.ts";

export function addLoginCommands(program: Command): void {
  program
    .command("login")
    .description("sign in through a browser, so that other commands need no key")
    .addOption(urlOption())
    .option("--no-browser", "only print the address to open")
    .option("--port <port>", "where to wait for the browser, on 127.0.0.1; default: a free one", positiveInteger)
    .action(async (options) => (await import("./login.ts")).login(options));

  program
    .command("logout")
    .description("end the session that `login` began")
    .addOption(urlOption())
    .action(async (options) => (await import("./login.ts")).logout(options));
}
