// The tools of a Messages request, wherever it declares them, and which of them it lets the model call.

import { Type } from "@sinclair/typebox";
import type { ToolSelection } from "../../base/calls.ts";
import type { ValidationIssue } from "../../base/errors.ts";
import { isEmpty, isText, listOf } from "../../base/json/lenient.ts";
import { AnyObject, OneOf, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { RequestBody } from "../../base/protocol.ts";
import type { Limits } from "../../base/settings/limits.ts";
import {
  declareTools,
  oncePerToolList,
  type ToolEntry,
  type ToolReader,
  toolCountIssues,
} from "../../contract/tools.ts";
import { ToolName } from "../request.ts";
import { MCP_TOOLSET, memberName } from "./blocks.ts";

/** Anthropic's own tools that the client runs. They have no schema. Any other type is run by the provider. */
const CLIENT_TYPE = /^(bash|text_editor|computer|memory|wait)_\d+$/;
const TOOLSET_TYPE = /^(browser|computer)_toolset_\d+$/;

const POINTER_MEMBERS = [
  ...["screenshot", "zoom", "wait", "type", "key", "hold_key", "scroll", "mouse_move", "left_click", "right_click"],
  ...["middle_click", "double_click", "triple_click", "left_click_drag", "left_mouse_down", "left_mouse_up"],
];
/** A toolset does not list its members. One that is newer than this is declared by naming it in `configs`. */
const MEMBERS: Record<string, string[]> = {
  computer: [...POINTER_MEMBERS, "cursor_position"],
  browser: [
    ...POINTER_MEMBERS,
    ...["navigate", "new_tab", "close_tab", "switch_tab", "list_tabs", "find", "hover", "scroll_to", "form_input"],
    ...["file_upload", "get_page_text", "read_page", "read_console", "read_network", "javascript_exec"],
  ],
};
const MAX_MEMBERS = 100;

export const MessagesTool = Type.Object({
  type: Type.Optional(Type.String({ description: "Default: `custom`, which needs a name." })),
  name: Type.Optional(ToolName),
  input_schema: Type.Optional(AnyObject({ description: "A JSON Schema, draft 7 or 2020-12." })),
});

const MessagesToolChoice = Type.Object({
  type: OneOf(["auto", "any", "tool", "none"]),
  name: Type.Optional(ToolName),
  disable_parallel_tool_use: Type.Optional(Type.Boolean()),
});

const toolReader = shapeReader(MessagesTool);
const selectionFields = shapeReader(
  Type.Object({ tools: Type.Optional(Type.Array(Type.Unknown())), tool_choice: Type.Optional(MessagesToolChoice) }),
);

function membersOf(toolset: string, configs: unknown): string[] {
  const given = new Map(Object.entries(isObject(configs) ? configs : {}));
  const isOn = (config: unknown): boolean => !isObject(config) || config.enabled !== false;
  return [...new Set([...(MEMBERS[toolset] ?? []), ...given.keys()])]
    .slice(0, MAX_MEMBERS)
    .filter((member) => isOn(given.get(member)));
}

/** The blocks by which the conversation adds and removes tools, in order. A summary repeats those that it replaced. */
function changesIn(messages: unknown): [change: JsonObject, pointer: string][] {
  const changes: [JsonObject, string][] = [];
  const read = (blocks: unknown, list: () => string): void => {
    listOf(blocks).forEach((block, at) => {
      if (!isObject(block)) return;
      if (block.type === "tool_addition" || block.type === "tool_removal") changes.push([block, `${list()}/${at}`]);
      else if (block.type === "compaction") read(block.tool_changes, () => `${list()}/${at}/tool_changes`);
    });
  };
  listOf(messages).forEach((message, at) => {
    if (isObject(message)) read(message.content, () => `/messages/${at}/content`);
  });
  return changes;
}

export interface MessagesDeclarations {
  client: ToolEntry[];
  hosted: { type: string; pointer: string; name?: unknown }[];
}

const serversOf = (mcp_servers: unknown): MessagesDeclarations["hosted"] =>
  isEmpty(mcp_servers) ? [] : [{ type: MCP_TOOLSET, pointer: "/mcp_servers" }];

/** What one entry of a list of tools declares. A toolset declares each of its members. */
function declarationsOf(
  tool: unknown,
  pointer: string,
  position: number,
  issues: ValidationIssue[],
): MessagesDeclarations {
  const found: MessagesDeclarations = { client: [], hosted: [] };
  for (const issue of toolReader.issues(tool)) issues.push({ ...issue, pointer: pointer + issue.pointer });
  if (!isObject(tool)) return found;
  const { name, input_schema: schema } = tool;
  const type = typeof tool.type === "string" ? tool.type : "custom";
  const toolset = TOOLSET_TYPE.exec(type)?.[1];
  const namePointer = `${pointer}/name`;
  if (toolset) {
    const member = {
      position,
      kind: "toolset_member",
      namePointer: pointer,
      schema: undefined,
      schemaPointer: pointer,
    };
    found.client = membersOf(toolset, tool.configs).map((each) => ({ ...member, name: memberName(toolset, each) }));
  } else if (type === "function") {
    issues.push({ pointer, message: "is in OpenAI's form; a tool of Messages has a name and an input_schema" });
  } else if (type !== "custom" && !CLIENT_TYPE.test(type)) found.hosted.push({ type, pointer, name });
  else if (typeof name === "string") {
    found.client.push({
      position,
      kind: "tool_use",
      name,
      namePointer,
      schema,
      schemaPointer: `${pointer}/input_schema`,
    });
  } else if (name == null) issues.push({ pointer: namePointer, message: "is required" });
  return found;
}

/** Every tool that the request has offered, even if the conversation removed it again. */
export function offeredIn({ tools, messages, mcp_servers }: JsonObject): MessagesDeclarations {
  const added = changesIn(messages).map(([{ tool }]) => isObject(tool) && tool.definition);
  const declared = [...listOf(tools), ...added].map((tool) => declarationsOf(tool, "", 0, []));
  const hosted = [...declared.flatMap((each) => each.hosted), ...serversOf(mcp_servers)];
  return { client: declared.flatMap((each) => each.client), hosted };
}

/** The tools as they stand at the end of the conversation. A hosted tool counts even if it was removed again. */
const readTools: ToolReader<Pick<ToolSelection, "tools"> & Pick<MessagesDeclarations, "hosted">> = (
  body,
  limits,
  issues,
) => {
  const { tools, messages, mcp_servers } = body.value;
  const listed = listOf(tools)
    .slice(0, limits.tools)
    .map((tool, at) => declarationsOf(tool, `/tools/${at}`, at, issues));
  let client = listed.flatMap((each) => each.client);
  const hosted = listed.flatMap((each) => each.hosted);
  let count = listOf(tools).length;
  const removed = new Set<unknown>();
  for (const [{ type, tool }, pointer] of changesIn(messages)) {
    if (!isObject(tool)) continue;
    if (tool.type === "tool_reference") removed[type === "tool_removal" ? "add" : "delete"](tool.name);
    else if (tool.type === "tool_definition" && count++ < limits.tools) {
      const added = declarationsOf(tool.definition, `${pointer}/tool/definition`, count - 1, issues);
      const names = new Set(added.client.map(({ name }) => name));
      client = [...client.filter(({ name }) => !names.has(name)), ...added.client];
      hosted.push(...added.hosted);
      for (const name of names) removed.delete(name);
    }
  }
  issues.push(...toolCountIssues(count, limits));
  hosted.push(...serversOf(mcp_servers));
  const remaining = client.filter(({ name }) => !removed.has(name));
  return { tools: declareTools(remaining, body, limits, issues), hosted };
};

const readListedTools = oncePerToolList(readTools);

export function readSelection(body: RequestBody, limits: Limits, issues: ValidationIssue[]): ToolSelection {
  const { tools: listed, tool_choice, messages, mcp_servers } = body.value;
  issues.push(...selectionFields.issues({ tools: listed, tool_choice }));
  const allListed = isEmpty(mcp_servers) && changesIn(messages).length === 0;
  const { tools, hosted } = (allListed ? readListedTools : readTools)(body, limits, issues);

  const choice = isObject(tool_choice) ? tool_choice : { type: "auto" };
  const named = choice.type === "tool" && isText(choice.name) && tools.has(choice.name) ? choice.name : undefined;
  const namesHosted = hosted.some(({ type, name }) => type === MCP_TOOLSET || name === choice.name);
  if (choice.type === "tool" && named === undefined && !namesHosted) {
    issues.push({ pointer: "/tool_choice/name", message: "must be the name of a tool in tools" });
  }
  // A hosted tool can be the call that is required, and the reply then has none for the client.
  const forced = named !== undefined || (choice.type === "any" && hosted.length === 0);
  return {
    tools,
    hosted: hosted.map(({ type, pointer }) => ({ type, pointer })),
    mode: choice.type === "none" ? "none" : forced ? "required" : "auto",
    only: named === undefined ? undefined : new Set([named]),
    parallel: choice.disable_parallel_tool_use !== true,
    requested: choice,
  };
}
