// The arguments of `countersign approvals`.

import { type Command, Option } from "commander";
import { positiveInteger } from "../options.ts";
import { remoteCommand } from "../remote.ts";

export function addApprovalCommands(program: Command): void {
  const approvals = program.command("approvals").description("read and decide the calls that a gateway holds");

  remoteCommand(approvals, "list")
    .description("list holds, newest first")
    .option("--status <status>", "pending, approved, released, denied, expired, blocked, superseded or all", "pending")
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
    const command = remoteCommand(approvals, decision)
      .description(`show a held call and ${decision} it`)
      .argument("<id>", "the hold")
      .option("--comment <text>", decision === "deny" ? "why; the model is told" : "a note for the record")
      .option("--digest <digest>", "vote only if this is the call's digest, and do not ask")
      .option("-y, --yes", "do not ask at a terminal")
      .action(async (id, options) => (await import("./vote.ts")).vote(decision, id, options));
    if (decision === "deny") continue;
    command
      .option("--round <number>", "the round of voting that you read, if it is not the first", positiveInteger)
      .option("--arguments <json>", "approve the call with these arguments in the place of its own")
      .addOption(new Option("--arguments-file <file>", "the same, from a file").conflicts("arguments"))
      .addOption(
        new Option("--reuse", "approve later calls of its kind in its session too").conflicts([
          "arguments",
          "argumentsFile",
        ]),
      );
  }

  remoteCommand(approvals, "standing")
    .description("list the approvals that cover later calls")
    .option("--principal <name>", "only those for this requester")
    .action(async (options) => (await import("./standing.ts")).list(options));

  remoteCommand(approvals, "revoke")
    .description("end a standing approval")
    .argument("<id>", "the standing approval")
    .action(async (id, options) => (await import("./standing.ts")).revoke(id, options));

  remoteCommand(approvals, "watch")
    .description("print each change to a hold as it happens")
    .option("--after <event>", "start after this event; 0 is the oldest that is kept")
    .action(async (options) => (await import("./read.ts")).watch(options));
}
