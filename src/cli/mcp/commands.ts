// The arguments of `countersign mcp`.

import type { Command } from "commander";
import { another } from "../options.ts";
import { remoteCommand, urlOption } from "../remote.ts";

const SERVER = "its name in mcp_servers";

export function addMcpCommands(program: Command): void {
  const mcp = program.command("mcp").description("review the tools of a gateway's MCP servers, and connect to one");

  remoteCommand(mcp, "list")
    .description("list the servers, or one server's tools and what has changed in them (admin)")
    .argument("[server]", SERVER)
    .action(async (server, options) => (await import("./review.ts")).list(server, options));

  remoteCommand(mcp, "accept")
    .description("show the tools that a server has changed or added, and pin them (admin)")
    .argument("<server>", SERVER)
    .argument("[tools...]", "default: all that are changed or added")
    .option(
      "--digest <digest>",
      "pin only the definition with this digest, and do not ask; repeat it for several",
      another,
    )
    .option("-y, --yes", "do not ask")
    .action(async (server, tools, options) => (await import("./review.ts")).accept(server, tools, options));

  mcp
    .command("connect")
    .description("be a stdio MCP server that passes every message to one of the gateway's")
    .argument("<server>", SERVER)
    .addOption(urlOption())
    .option("--session <name>", "sent as X-Session-Id, so that an approval outlasts this process")
    .addHelpText("after", "\nThe agent's key is read from COUNTERSIGN_AGENT_KEY, or else COUNTERSIGN_KEY.")
    .action(async (server, options) => (await import("./connect.ts")).connect(server, options));
}
