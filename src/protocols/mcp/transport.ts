// What carries messages to one MCP server and back, and how it fails.

import { CountersignError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Limits } from "../../base/settings/limits.ts";
import type { McpServer, McpSettings } from "../../base/settings/mcp.ts";
import type { Reserve } from "../../upstream/weight.ts";
import type { RpcMessage } from "./messages.ts";

/** A configured server, with the limits that apply to it. */
export interface Server extends McpServer {
  name: string;
  limits: Limits & McpSettings;
  log: Log;
}

export function serverOf(
  name: string,
  settings: { mcp_servers: Record<string, McpServer>; mcp: McpSettings; limits: Limits },
  log: Log,
): Server | undefined {
  const server = Object.hasOwn(settings.mcp_servers, name) ? settings.mcp_servers[name] : undefined;
  return server && { ...server, name, limits: { ...settings.limits, ...settings.mcp }, log };
}

export class ServerFailure extends CountersignError {
  /** The server certainly did not act on the request. */
  readonly refused: boolean;

  /** `what` finishes the sentence "The MCP server NAME …". */
  constructor({ name }: Server, what: string, { refused = false } = {}) {
    super("mcp_server_failed", `The MCP server ${JSON.stringify(name)} ${what}.`);
    this.refused = refused;
  }
}

export const tooLarge = (server: Server): ServerFailure =>
  new ServerFailure(server, `sent a message larger than ${server.limits.body_bytes} bytes (limits.body_bytes)`);

export interface TransportEvents {
  /** `replyTo` is the id of the request in whose reply the text came. Throws if the text cannot be used. */
  received(text: string, replyTo?: string): void;
  /** Whether that request still lacks its answer. */
  awaits(id: string): boolean;
  /** Nothing more can be sent. */
  ended(failure: ServerFailure): void;
}

export interface TransportOptions {
  reserve?: Reserve | undefined;
  headers?: Record<string, string> | undefined;
  /** Aborted once nothing waits for the reply. */
  signal?: AbortSignal | undefined;
}

export interface Transport {
  /** Sends once, and never again whatever fails. */
  send(message: RpcMessage, options: TransportOptions): Promise<void>;
  close(): Promise<void>;
}
