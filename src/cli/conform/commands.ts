// `countersign conform`

import { randomInt } from "node:crypto";
import { type Command, InvalidArgumentError, Option } from "commander";
import { positiveInteger } from "../options.ts";
import { remoteCommand } from "../remote.ts";

const wholeUpTo =
  (least: number, most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${least} to ${most}.`);
  };

const MAX_SEED = 2 ** 32 - 1;

export function addConformCommand(program: Command): void {
  const seed = new Option("--seed <seed>", "repeats an earlier run's cases").argParser(wholeUpTo(0, MAX_SEED));
  remoteCommand(program, "conform")
    .description(
      "check by property that a deployment keeps the gateway's promises; needs an admin key of the tenant conform",
    )
    .requiredOption(
      "--model-port <port>",
      "the loopback port for the scripted model, which is one of the gateway's upstreams",
      wholeUpTo(1, 65_535),
    )
    .option("--runs <count>", "cases for each property", positiveInteger, 100)
    .addOption(seed.default(randomInt(100_000_000), "random"))
    .option("--model <name>", "the model name that the gateway routes to that port", "scripted")
    .option("--profile <name>", "judge streams, Responses and Messages under this profile, in place of conform")
    .option("--strict", "also fail for each property that no case exercised")
    .option("--junit <file>", "also write the results as JUnit XML")
    .action(async (options) => (await import("./conform.ts")).runConform(options));
}
