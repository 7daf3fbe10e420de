// The arguments of `countersign receipts`.

import { type Command, Option } from "commander";
import { CountersignError } from "../../errors.ts";
import { positiveInteger, remoteCommand } from "../remote.ts";

const NO_KEYS = `Say which keys to trust, with --jwks FILE or --jwks URL. An export cannot vouch for itself.
The gateway publishes its keys at /.well-known/jwks.json; save them once and keep them apart from the exports.`;

/** More than the gateway's default, so that a slower machine reaches the same verdicts. */
export const judgeMsOption = (): Option =>
  new Option("--judge-ms <ms>", "time for the rules on one call").argParser(positiveInteger).default(2000);

export function addReceiptCommands(program: Command): void {
  const receipts = program.command("receipts").description("export and verify the ledger");

  remoteCommand(receipts, "export")
    .description("save the tenant's ledger, with a signed checkpoint (auditor)")
    .option("--out <file>", "the file to write (default: standard output)")
    .action(async (options) => (await import("./export.ts")).exportReceipts(options));

  receipts
    .command("verify")
    .description("check an export offline, and reproduce its verdicts")
    .argument("<file>", "the export, or - for standard input")
    .option("--jwks <file or url>", "the public keys to trust (required)")
    .option("--checkpoint <file>", "an earlier export, or its last line, of which nothing may be lost")
    .addOption(judgeMsOption())
    .option("--json", "print JSON, for scripts")
    .action(async (file, options) => {
      if (options.jwks === undefined) throw new CountersignError("invalid_setting", NO_KEYS);
      await (await import("./verify.ts")).verify(file, options);
    });
}
