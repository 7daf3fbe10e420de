// The arguments of `countersign approvals`.

import type { Command } from "commander";
import { positiveInteger } from "../options.ts";
import { remoteCommand } from "../remote.ts";

export function addApprovalCommands(program: Command): void {
  const approvals = program.command("approvals").description("read and decide the calls that a gateway holds");

  remoteCommand(approvals, "list")
    .description("list holds, newest first")
    .option("--status <status>", "pending, approved, released, denied, expired, blocked or all", "pending")
    .option("--mine", "only those that wait for your vote")
    .option("--tool <name>", "only calls of this tool")
    .option("--principal <name>", "only calls of this requester")
    .option("--limit <count>", "the most to list", positiveInteger, 50)
    .action(async (options) => (await import("./read.ts")).list(options));

  remoteCommand(approvals, "show")
    .description("show a hold")
    .argument("<id>", "the hold")
    .option("--wait <seconds>", "wait for the decision; exit 6 if still pending, 7 if it will not run", positiveInteger)
    .action(async (id, options) => (await import("./read.ts")).show(id, options));

  for (const decision of ["approve", "deny"] as const) {
    remoteCommand(approvals, decision)
      .description(`show a held call and ${decision} it`)
      .argument("<id>", "the hold")
      .option("--comment <text>", decision === "deny" ? "why; the model is told" : "a note for the record")
      .option("--digest <digest>", "vote only if this is the call's digest, and do not ask")
      .option("-y, --yes", "do not ask at a terminal")
      .action(async (id, options) => (await import("./vote.ts")).vote(decision, id, options));
  }

  remoteCommand(approvals, "watch")
    .description("print each change to a hold as it happens")
    .option("--after <event>", "start after this event; 0 is the oldest that is kept")
    .action(async (options) => (await import("./read.ts")).watch(options));
}
