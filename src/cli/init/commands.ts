// The arguments of `countersign init`.

import type { Command } from "commander";

export function addInitCommand(program: Command): void {
  program
    .command("init")
    .description("write countersign.yaml with a profile that only observes, and make the first keys")
    .option("--upstream <url>", "your provider's base URL, such as https://api.openai.com/v1")
    .option("--profile <name>", "the name of the profile, and of the agent", "agent")
    .action(async (options) => (await import("./init.ts")).init(options));
}
