// The arguments of `countersign policy`.

import { type Command, Option } from "commander";
import { instant, JSON_OUTPUT, judgeMsOption, positiveInteger } from "../options.ts";
import { remoteCommand, urlOption } from "../remote.ts";

const DIR = ["<dir>", "the folder of Rego and data files"] as const;
const RULES = ["<rules>", "a folder of rules, or a built bundle"] as const;
const TOOLS = ["--tools <file>", "tool definitions, in place of the folder's tools.json"] as const;

export function addPolicyCommands(program: Command): void {
  const policy = program.command("policy").description("write, build and test Rego rules");

  policy
    .command("init")
    .description("start a folder of rules, with tests and an invariant")
    .argument("[dir]", "the folder to write", "policy")
    .option("--tools <source>", "a file of tool definitions, in OpenAI's form or MCP's, or a name in mcp_servers")
    .addOption(new Option("--pack <name>", "copy an example pack, such as sql or coding-agent").conflicts("tools"))
    .addOption(
      new Option("--from-traffic", "draft a profile and cases from what the gateway has observed (auditor)").conflicts([
        "tools",
        "pack",
      ]),
    )
    .addOption(
      new Option("--profile <name>", "the profile to draft, if several have observed").implies({ fromTraffic: true }),
    )
    .addOption(urlOption())
    .action(async (dir, options) => (await import("./init.ts")).init(dir, options));

  policy
    .command("test")
    .description("run the Rego tests, and the cases on both the WASM and opa eval")
    .argument(...DIR)
    .option("--junit <file>", "also write the results as JUnit XML")
    .option("--strict", "also fail for each block or ask rule that nothing fires")
    .option(...TOOLS)
    .action(async (dir, options) => (await import("./test.ts")).test(dir, options));

  policy
    .command("eval")
    .description("judge one call, and show its verdict, reasons and input")
    .argument(...RULES)
    .argument("[tool]", "the name of the tool")
    .argument("[arguments]", "its arguments, as JSON")
    .option("--user <text>", "what the user said last")
    .option("--case <file>", "one case, in YAML or JSON")
    .option(...TOOLS)
    .option(...JSON_OUTPUT)
    .action(async (rules, tool, text, options) => (await import("./eval.ts")).evaluate(rules, tool, text, options));

  policy
    .command("check")
    .description("search generated calls for one that violates invariants.rego")
    .argument(...DIR)
    .option("--runs <count>", "calls to try for each tool", positiveInteger, 3000)
    .option("--seed <number>", "repeat an earlier check", positiveInteger)
    .option("--trust-schemas", "try only calls that fit the tools' schemas")
    .option(...TOOLS)
    .option(...JSON_OUTPUT)
    .action(async (dir, options) => (await import("./check.ts")).check(dir, options));

  policy
    .command("build")
    .description("check a folder of rules and make a bundle of it")
    .argument(...DIR)
    .requiredOption("--out <file>", "the bundle to write, a .tar.gz")
    .option("--signing-key <file>", "a private key in PEM to sign it with")
    .option("--scope <name>", "the signature's scope, for gateways with that rules.verification_scope")
    .option(...TOOLS)
    .action(async (dir, options) => (await import("./build.ts")).build(dir, options));

  remoteCommand(policy, "diff")
    .description("replay receipts under new rules, and fail if a verdict is loosened (auditor)")
    .argument(...RULES)
    .option("--from <file>", "an export to replay, in place of the gateway's ledger")
    .option("--since <time>", "only receipts from this date or time on", instant)
    .option("--settings <file>", "judge the calls under the profiles in this file")
    .option("--profile <name>", "only the calls under this profile")
    .option("--allow-unknown", "pass although some calls could not be replayed")
    .addOption(judgeMsOption())
    .action(async (rules, options) => (await import("./diff.ts")).diff(rules, options));
}
