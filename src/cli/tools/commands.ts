// The arguments of `countersign tools`.

import type { Command } from "commander";
import { instant } from "../options.ts";
import { remoteCommand } from "../remote.ts";

export function addToolsCommand(program: Command): void {
  remoteCommand(program, "tools")
    .description("list the tools that agents offer and call, with their callers and verdicts (auditor)")
    .argument("[name]", "show this one, with its definition")
    .option("--profile <name>", "only the tools and callers of this profile")
    .option("--since <time>", "count calls from this date or time on; default: 30 days ago", instant)
    .action(async (name, options) => (await import("./tools.ts")).tools(name, options));
}
