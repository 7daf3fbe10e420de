// The MCP servers that the gateway stands in front of.

import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve, sep } from "node:path";
import { type Static, type TNumber, Type } from "@sinclair/typebox";
import type { ValidationIssue } from "../errors.ts";
import { Closed, MapOf, Name } from "../json/shape.ts";
import { pointerTo } from "../json/value.ts";
import type { Profile } from "./profiles.ts";
import { endpointIssues } from "./upstreams.ts";

const word = Type.String({ pattern: "^[^\\u0000]*$", expected: "text" });

export const McpServer = Closed({
  command: Type.Optional(
    Type.Array(word, {
      minItems: 1,
      expected: "a list of the program and its arguments",
      description: "A stdio server: its program and arguments.",
    }),
  ),
  env: Type.Optional(MapOf(word, { description: "The variables that it gets besides `PATH`." })),
  cwd: Type.Optional(Type.String({ minLength: 1, description: "Its working folder. Default: the gateway's." })),
  url: Type.Optional(
    Type.String({ pattern: "^https?://", expected: "an http or https URL", description: "A Streamable HTTP server." }),
  ),
  headers: Type.Optional(
    MapOf(Type.String({ pattern: "^[ -~]*$", expected: "printable ASCII" }), {
      description: "Sent with every request, such as its credential.",
    }),
  ),
  tenant: Name({ default: "default", description: "The tenant whose keys may use it." }),
  roots: Type.Boolean({
    default: false,
    description: "Relays a client's roots, with which it can choose the folders that some servers work in.",
  }),
});
export type McpServer = Static<typeof McpServer>;

const seconds = (initial: number, description: string): TNumber =>
  Type.Number({ exclusiveMinimum: 0, maximum: 86_400, default: initial, description });

export const McpSettings = Closed(
  {
    processes: Type.Integer({ minimum: 1, default: 64, description: "Server processes on one replica." }),
    sessions_per_principal: Type.Integer({
      minimum: 1,
      default: 1000,
      description: "Sessions of one principal that a replica keeps connected. The store keeps ten times as many.",
    }),
    idle_seconds: seconds(600, "Time after which an unused server process is ended."),
    start_seconds: seconds(30, "Time for a server to start, and to list its tools."),
    call_seconds: seconds(600, "Time for a server to answer any other request."),
    max_wait_seconds: seconds(45, "The most of `wait_seconds` that a held call waits. Many clients give up at 60."),
  },
  { default: {} },
);
export type McpSettings = Static<typeof McpSettings>;

/** No `__` and no `_` at an end, so that `mcp__SERVER__TOOL` can be read in one way only. */
export const isServerName = (name: string): boolean => /^(?=.{1,64}$)[A-Za-z0-9]+([_-][A-Za-z0-9]+)*$/.test(name);

const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

function serverIssues(name: string, server: McpServer): ValidationIssue[] {
  const issues: ValidationIssue[] = [];
  const refuse = (message: string, ...path: string[]): number =>
    issues.push({ pointer: pointerTo("mcp_servers", name, ...path), message });
  const { command, url, env = {}, headers = {} } = server;
  if (!isServerName(name)) refuse("must be named with up to 64 letters and digits, joined by single - or _");
  if ((command === undefined) === (url === undefined)) refuse("needs either command or url");
  if (command?.[0] === "") refuse("must start with a program", "command");
  for (const [field, needs] of [
    ["env", "command"],
    ["cwd", "command"],
    ["headers", "url"],
  ] as const) {
    if (server[field] !== undefined && server[needs] === undefined) refuse(`is only for a server with ${needs}`, field);
  }
  for (const variable of Object.keys(env)) {
    if (!VARIABLE_NAME.test(variable)) refuse("must be named with letters, digits and _", "env", variable);
  }
  for (const header of Object.keys(headers)) {
    if (/^(mcp-.*|accept|last-event-id)$/i.test(header)) refuse("is no header that can be set", "headers", header);
  }
  if (url !== undefined) issues.push(...endpointIssues(pointerTo("mcp_servers", name), url, headers));
  return issues;
}

/** Through links, and in the disk's own case, where the path exists. */
function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path));
  }
}

const isWithin = (path: string, folder: string): boolean => join(path, sep).startsWith(join(folder, sep));

/** What the gateway keeps in `data_dir`. The folder may have other uses, as it does when it is the working folder. */
const OWN_FILES = ["signing-key.pem", "store", "store.new", "store.lock"];

/** What an argument may name: itself, the value of `--flag=PATH`, and the source of a mount, `PATH:TARGET`. */
function pathsIn(word: string, cwd: string): string[] {
  const given = word.replace(/^--?[\w-]+=/, "").replace(/^~(?=$|[/:])/, () => homedir());
  return [given, given.replace(/:.*/, "")].filter((path) => path !== "").map((path) => realPathOf(resolve(cwd, path)));
}

/** A server that is given such a path, as a file server is given its root, would let an agent read the signing key. */
function exposureIssues(name: string, { command = [], cwd = "." }: McpServer, dataDir: string): ValidationIssue[] {
  const folder = realPathOf(resolve(dataDir));
  const files = OWN_FILES.map((file) => realPathOf(join(folder, file)));
  const exposes = (path: string): boolean =>
    isWithin(folder, path) || files.some((file) => isWithin(file, path) || isWithin(path, file));
  return command.flatMap((word, at) => {
    if (at === 0 || !pathsIn(word, cwd).some(exposes)) return [];
    const message = `would open ${folder}, which has the signing key and the store, to the server; give it another folder, or move data_dir`;
    return { pointer: pointerTo("mcp_servers", name, "command", at), message };
  });
}

export function mcpConflicts(settings: {
  data_dir: string;
  mcp_servers: Record<string, McpServer>;
  profiles: Record<string, Profile>;
}): ValidationIssue[] {
  const issues = Object.entries(settings.mcp_servers).flatMap(([name, server]) => [
    ...serverIssues(name, server),
    ...exposureIssues(name, server, settings.data_dir),
  ]);
  for (const [name, { mode, mcp_servers = [] }] of Object.entries(settings.profiles)) {
    if (mode === "hold" && mcp_servers.length > 0) {
      const message = 'cannot be hold with mcp_servers; use enforce, and bind "*" with verdict: ask';
      issues.push({ pointer: pointerTo("profiles", name, "mode"), message });
    }
    for (const [at, server] of mcp_servers.entries()) {
      if (Object.hasOwn(settings.mcp_servers, server)) continue;
      issues.push({
        pointer: pointerTo("profiles", name, "mcp_servers", at),
        message: "names no server in mcp_servers",
      });
    }
  }
  return issues;
}
