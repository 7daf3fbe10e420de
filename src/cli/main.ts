#!/usr/bin/env node

// The `countersign` command. Each action imports its code when it runs, so that help and small commands start quickly.

import { Command } from "commander";
import { CountersignError } from "../base/errors.ts";
import { VERSION } from "../base/package.ts";
import { visibleLines } from "../base/text.ts";
import { addApprovalCommands } from "./approvals/commands.ts";
import { addBudgetsCommand } from "./budgets/commands.ts";
import { addConformCommand } from "./conform/commands.ts";
import { addConnectCommand } from "./connect/commands.ts";
import { exitCodeOf } from "./exit.ts";
import { addFreezeCommands } from "./freezes/commands.ts";
import { addInitCommand } from "./init/commands.ts";
import { addKeyCommands } from "./keys/commands.ts";
import { addLoginCommands } from "./login/commands.ts";
import { addMcpCommands } from "./mcp/commands.ts";
import { addOperationCommands } from "./operations/commands.ts";
import { addPolicyCommands } from "./policy/commands.ts";
import { addReceiptCommands } from "./receipts/commands.ts";
import { addSubscribeCommand } from "./subscribe/commands.ts";
import { addToolsCommand } from "./tools/commands.ts";

const program = new Command("countersign")
  .description("An OpenAI-compatible gateway that judges every tool call a model proposes.")
  .version(VERSION)
  .showHelpAfterError("Add --help for usage.");

addInitCommand(program);

program
  .command("serve")
  .description("run the gateway, with settings from countersign.yaml and the environment")
  .action(async () => (await import("./serve.ts")).serve());

program
  .command("demo")
  .description("see the gateway judge, hold and release calls, with a scripted model and nothing to set up")
  .action(async () => (await import("./demo/demo.ts")).demo());

addApprovalCommands(program);
addBudgetsCommand(program);
addConformCommand(program);
addConnectCommand(program);
addFreezeCommands(program);
addKeyCommands(program);
addLoginCommands(program);
addMcpCommands(program);
addPolicyCommands(program);
addReceiptCommands(program);
addOperationCommands(program);
addSubscribeCommand(program);
addToolsCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CountersignError)) throw error;
  console.error(visibleLines(error.message));
  process.exitCode = exitCodeOf(error);
}
