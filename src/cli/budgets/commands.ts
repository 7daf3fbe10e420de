// The arguments of `countersign budgets`.

import type { Command } from "commander";
import { positiveInteger } from "../options.ts";
import { remoteCommand } from "../remote.ts";

export function addBudgetsCommand(program: Command): void {
  remoteCommand(program, "budgets")
    .description("list what has been charged to the rules' budgets")
    .option("--name <name>", "only this budget")
    .option("--key <key>", "only this key, such as a customer's id")
    .option("--limit <count>", "the most to list", positiveInteger, 200)
    .action(async (options) => (await import("./budgets.ts")).list(options));
}
