// Asks a server for its tools on a connection of its own, with no gateway or store.

import { ProtocolErrorCode } from "@modelcontextprotocol/server";
import { notFound } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { Connection } from "./connection.ts";
import { discover, initialize, OWN_HANDSHAKE, OWN_PARAMS } from "./handshake.ts";
import { HttpRefusal } from "./http.ts";
import { RpcRefusal, STATELESS_REVISION } from "./messages.ts";
import { listTools, type ToolList } from "./tools.ts";
import { type Server, ServerFailure, serverOf } from "./transport.ts";

export interface Inspection {
  revision: string;
  tools: ToolList;
}

async function inspectAs(server: Server, stateless: boolean): Promise<Inspection> {
  const connection = new Connection(server, stateless);
  try {
    if (stateless) {
      await discover(connection);
      return { revision: STATELESS_REVISION, tools: await listTools(connection, OWN_PARAMS).catch(noTools) };
    }
    const { protocolVersion } = await initialize(connection, OWN_HANDSHAKE);
    return { revision: String(protocolVersion), tools: await listTools(connection, undefined).catch(noTools) };
  } finally {
    await connection.http?.endSession();
    await connection.close();
  }
}

function noTools(error: unknown): ToolList {
  if (error instanceof RpcRefusal && error.error.code === ProtocolErrorCode.MethodNotFound) return new Map();
  throw error;
}

/** Throws `mcp_server_failed`, with the cause in its message. */
export async function inspectServer(name: string, settings: Settings, log: Log): Promise<Inspection> {
  const server = serverOf(name, settings, log);
  if (!server) throw notFound("MCP server", name);
  try {
    return await inspectAs(server, false);
  } catch (error) {
    if (!(error instanceof RpcRefusal || error instanceof HttpRefusal)) throw error;
    return inspectAs(server, true).catch(() => {
      throw error instanceof RpcRefusal
        ? new ServerFailure(server, `refused: ${JSON.stringify(error.message)}`)
        : error;
    });
  }
}
