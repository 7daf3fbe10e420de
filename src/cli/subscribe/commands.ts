// The arguments of `countersign subscribe`.

import { type Command, InvalidArgumentError, Option } from "commander";
import { KINDS } from "../../memory/memory.ts";
import { positiveInteger } from "../options.ts";
import { remoteCommand } from "../remote.ts";

function share(text: string): number {
  if (!/^(0?\.\d+|0|1(\.0+)?)$/.test(text)) throw new InvalidArgumentError("It must be a number from 0 to 1.");
  return Number(text);
}

export function addSubscribeCommand(program: Command): void {
  remoteCommand(program, "subscribe")
    .description("read text from standard input, and print the memories that match it as it arrives")
    .option("--entity <id>", "only this end user's memories (default: the whole collection)")
    .option("--agent <id>", "the agent that the memories belong to")
    .option("--collection <id>", "the collection (default: the tenant's default one)")
    .addOption(new Option("--kind <kinds...>", "only memories of these kinds").choices(KINDS))
    .option("--threshold <score>", "the least score to print, from 0 to 1", share, 0.5)
    .option("--within <seconds>", "only memories that occurred this recently", positiveInteger)
    .action(async (options) => (await import("./subscribe.ts")).subscribe(options));
}
