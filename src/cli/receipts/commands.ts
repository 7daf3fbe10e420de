// The arguments of `countersign receipts`.

import type { Command } from "commander";
import { CountersignError } from "../../base/errors.ts";
import { instant, JSON_OUTPUT, judgeMsOption, positiveInteger } from "../options.ts";
import { remoteCommand } from "../remote.ts";

const NO_KEYS = `Say which keys to trust, with --jwks FILE or --jwks URL. An export cannot vouch for itself.
The gateway publishes its keys at /.well-known/jwks.json; save them once and keep them apart from the exports.`;

export function addReceiptCommands(program: Command): void {
  const receipts = program.command("receipts").description("search, export and verify the ledger");

  remoteCommand(receipts, "list")
    .description("list receipts, newest first (auditor)")
    .option("--session <id>", "only those of this session")
    .option("--user <id>", "only those of this end user")
    .option("--verdict <verdict>", "ACT, ASK or BLOCK")
    .option("--outcome <outcome>", "such as delivered, released, denied, blocked or expired")
    .option("--tool <name>", "only calls of this tool")
    .option("--principal <name>", "only calls of this requester")
    .option("--since <time>", "from this date or time on", instant)
    .option("--until <time>", "before this date or time", instant)
    .option("--limit <count>", "the most to list", positiveInteger, 50)
    .action(async (options) => (await import("./list.ts")).list(options));

  remoteCommand(receipts, "tail")
    .description("follow the ledger, an entry on each line, with no gap or repeat (auditor)")
    .option("--after <cursor>", "go on after this entry, or `end` for new entries only (default: from the first)")
    .option("--no-follow", "exit when there is nothing new")
    .action(async (options) => (await import("./tail.ts")).tail(options));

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
    .option(...JSON_OUTPUT)
    .action(async (file, options) => {
      if (options.jwks === undefined) throw new CountersignError("invalid_setting", NO_KEYS);
      await (await import("./verify.ts")).verify(file, options);
    });
}
