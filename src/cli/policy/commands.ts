// The arguments of `countersign policy`.

import type { Command } from "commander";

export function addPolicyCommands(program: Command): void {
  const policy = program.command("policy").description("write, build and test Rego rules");

  policy
    .command("build")
    .description("check a folder of rules and make a bundle of it")
    .argument("<dir>", "the folder of Rego and data files")
    .requiredOption("--out <file>", "the bundle to write, a .tar.gz")
    .option("--signing-key <file>", "a private key in PEM to sign it with")
    .action(async (dir, options) => (await import("./build.ts")).build(dir, options));
}
