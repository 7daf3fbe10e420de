// The tools of a configured MCP server, under the names that rules see.

import { CountersignError } from "../../base/errors.ts";
import { createLog } from "../../base/log.ts";
import { loadSettings } from "../../base/settings/load.ts";
import { inspectServer } from "../../protocols/mcp/inspect.ts";
import { callName } from "../../protocols/mcp/protocol.ts";
import { type ToolDefinition, toolsIn } from "../../workbench/tools.ts";

export async function serverTools(server: string): Promise<ToolDefinition[]> {
  const settings = loadSettings(process.env);
  const names = Object.keys(settings.mcp_servers);
  if (!names.includes(server)) {
    const others = names.length > 0 ? ` The settings have ${names.join(", ")}.` : "";
    throw new CountersignError("invalid_setting", `There is no file or MCP server "${server}".${others}`);
  }
  const { tools } = await inspectServer(server, settings, createLog("silent"));
  const value = Array.from(tools, ([name, { definition }]) => ({ ...definition, name: callName(server, name) }));
  return toolsIn([{ value, locate: () => `The MCP server "${server}"` }]);
}
