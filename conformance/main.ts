// Runs the conformance parts on public data, prints their figures, and fails if any falls short.

import { Argument, Command } from "commander";
import { messageOf } from "../src/base/errors.ts";
import { PARTS } from "./parts.ts";

type PartName = keyof typeof PARTS;
const NAMES = Object.keys(PARTS) as PartName[];

async function run(dataFolder: string, chosen: PartName[]): Promise<void> {
  const failed: PartName[] = [];
  for (const name of chosen.length > 0 ? chosen : NAMES) {
    const { lines, ok } = await PARTS[name](dataFolder).catch((error) => ({ lines: [messageOf(error)], ok: false }));
    console.log(`${[...lines, `${name}: ${ok ? "ok" : "FAILED"}`].join("\n")}\n`);
    if (!ok) failed.push(name);
  }
  console.log(failed.length === 0 ? "Every part that ran is ok." : `Failed: ${failed.join(", ")}`);
  if (failed.length > 0) process.exitCode = 1;
}

await new Command("npm run conformance --")
  .argument("<data-folder>", "holds one folder for each data set")
  .addArgument(new Argument("[parts...]", "the parts to run; default: all").choices(NAMES))
  .showHelpAfterError()
  .action(run)
  .parseAsync();
