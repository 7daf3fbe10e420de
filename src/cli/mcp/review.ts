// `countersign mcp list` and `accept`

import type { GatewayClient } from "../../api/client.ts";
import { CountersignError } from "../../base/errors.ts";
import { canonicalJson } from "../../base/json/canonical.ts";
import { isObject, pointerTo, writeJson } from "../../base/json/value.ts";
import { counted, visible } from "../../base/text.ts";
import type { AcceptTools, ServerTools } from "../../protocols/mcp/pins.ts";
import { agrees } from "../confirm.ts";
import { EXIT } from "../exit.ts";
import { printJson, table } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";

type ReviewedTool = ServerTools["tools"][number];

interface AcceptOptions extends RemoteOptions {
  digest?: string[];
  yes?: boolean;
}

const SERVERS = "/v1/mcp/servers";
/** The gateway answers only once the server has started and listed its tools, or has failed to. */
const REVIEW_MS = 300_000;

const isWaiting = ({ status }: ReviewedTool): boolean => status !== "pinned";

/** A line for each value that is gone or new, by its JSON pointer. Nothing is cut short. */
function differences(before: unknown, after: unknown, pointer = ""): string[] {
  if (isObject(before) && isObject(after)) {
    const [old, fresh] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
    const keys = [...new Set([...old.keys(), ...fresh.keys()])];
    return keys.flatMap((key) => differences(old.get(key), fresh.get(key), pointer + pointerTo(key)));
  }
  if (before !== undefined && after !== undefined && canonicalJson(before) === canonicalJson(after)) return [];
  const line = (sign: string, value: unknown): string[] =>
    value === undefined ? [] : [`  ${sign} ${pointer}: ${writeJson(value)}`];
  return [...line("-", before), ...line("+", after)];
}

function describeChange({ name, status, digest, definition, pinned_definition }: ReviewedTool): string {
  const lines = [
    `${JSON.stringify(name)} was ${status} (${digest})`,
    ...differences(pinned_definition ?? {}, definition),
  ];
  return lines.map(visible).join("\n");
}

async function serverNames(client: GatewayClient): Promise<string[]> {
  return (await client.get<{ items: { name: string }[] }>(SERVERS)).items.map(({ name }) => name);
}

function review(client: GatewayClient, name: string): Promise<ServerTools> {
  return client.send("GET", `${SERVERS}/${name}`, { signal: AbortSignal.timeout(REVIEW_MS) });
}

async function reviewNamed(client: GatewayClient, name: string): Promise<ServerTools> {
  const names = await serverNames(client);
  if (names.includes(name)) return review(client, name);
  const others = names.length > 0 ? `It has ${names.join(", ")}.` : "It has none in mcp_servers.";
  throw new CountersignError("not_found", `The gateway has no MCP server ${JSON.stringify(name)}. ${others}`);
}

function printServers(servers: ServerTools[]): void {
  const count = (wanted: ReviewedTool["status"]) => (server: ServerTools) =>
    server.tools.filter(({ status }) => status === wanted).length;
  const columns = { pinned: count("pinned"), changed: count("changed"), added: count("added") };
  console.log(table(servers, { server: ({ name }) => name, ...columns }));
}

function printTools({ tools }: ServerTools): void {
  console.log(table(tools, { tool: ({ name }) => name, status: ({ status }) => status }));
  for (const tool of tools.filter(isWaiting)) console.log(`\n${describeChange(tool)}`);
}

export async function list(name: string | undefined, options: RemoteOptions): Promise<void> {
  const client = await connect(options);
  const named = name === undefined ? undefined : await reviewNamed(client, name);
  const servers = named ? [named] : await Promise.all((await serverNames(client)).map((each) => review(client, each)));
  if (servers.some(({ error }) => error !== null)) process.exitCode = EXIT.unavailable;
  if (options.json) return printJson(named ?? { items: servers });
  if (named) printTools(named);
  else if (servers.length > 0) printServers(servers);
  else console.log("The gateway has no MCP server. Add one under mcp_servers.");
  for (const { name, error, tools } of servers) {
    if (error !== null) console.error(`\n${visible(error)} Its tools are shown as last seen.`);
    if (tools.some(isWaiting)) console.log(`\nTo review and pin the changes: countersign mcp accept ${visible(name)}`);
  }
}

/** Throws if a tool or digest that was asked for is not on offer. */
function chosenFrom({ name: server, tools }: ServerTools, names: string[], digests?: string[]): ReviewedTool[] {
  const unknown = names.find((name) => !tools.some((tool) => tool.name === name));
  if (unknown !== undefined) {
    throw new CountersignError("not_found", `The MCP server "${server}" has no tool ${JSON.stringify(unknown)}.`);
  }
  const named = tools.filter(({ name }) => names.length === 0 || names.includes(name));
  const stale = digests?.find((digest) => !named.some((tool) => tool.digest === digest));
  if (stale !== undefined) {
    const advice = `Read them again with \`countersign mcp list ${server}\`.`;
    throw new CountersignError("digest_mismatch", `None of these tools has the digest ${stale}. ${advice}`);
  }
  return named.filter((tool) => isWaiting(tool) && (digests?.includes(tool.digest) ?? true));
}

export async function accept(name: string, names: string[], options: AcceptOptions): Promise<void> {
  const { digest: digests, json, yes } = options;
  const client = await connect(options);
  const server = await reviewNamed(client, name);
  if (server.error !== null) throw new CountersignError("gateway_unreachable", `${server.error} Nothing was pinned.`);
  const chosen = chosenFrom(server, names, digests);
  if (chosen.length === 0) return json ? printJson(server) : console.log("There is no change to accept.");
  if (!json) console.log(chosen.map(describeChange).join("\n\n"));

  const asks = process.stdin.isTTY && process.stdout.isTTY && !json;
  const question = `The model reads a definition as instructions. Pin ${counted(chosen.length, "tool")}?`;
  if (!yes && !digests && !(asks && (await agrees(question, "the difference")))) {
    console.error(
      asks ? "Nothing was pinned." : "Nothing was pinned. Run this at a terminal, or add --digest or --yes.",
    );
    process.exitCode = EXIT.failed;
    return;
  }
  const request: AcceptTools = { tools: Object.fromEntries(chosen.map((tool) => [tool.name, tool.digest])) };
  const accepted = await client.post<ServerTools>(`${SERVERS}/${name}/accept`, request);
  if (json) printJson(accepted);
  else console.log(`\nPinned ${counted(chosen.length, "tool")}.`);
}
