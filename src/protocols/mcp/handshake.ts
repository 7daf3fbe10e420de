// Opens a connection in the client's revision, and keeps each side from offering what the gateway does not relay.

import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  LATEST_PROTOCOL_VERSION,
  PROTOCOL_VERSION_META_KEY,
  ProtocolErrorCode,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import { VERSION } from "../../base/package.ts";
import type { Connection } from "./connection.ts";
import { HttpRefusal } from "./http.ts";
import { unsupportedRevision } from "./inbound.ts";
import { metaOf, RpcRefusal, STATELESS_REVISION, withMeta } from "./messages.ts";
import { type Server, ServerFailure } from "./transport.ts";

/** Their methods are not relayed. A task's result, for one, would reach the client past the gateway's record. */
const UNRELAYED = /(^|\/)(tasks|events|skills)$/;

const GATEWAY = { name: "countersign", version: VERSION };

/** The gateway as a client in its own right, in each kind of revision. */
export const OWN_HANDSHAKE = { protocolVersion: LATEST_PROTOCOL_VERSION, capabilities: {}, clientInfo: GATEWAY };
export const OWN_PARAMS = withMeta(undefined, {
  [PROTOCOL_VERSION_META_KEY]: STATELESS_REVISION,
  [CLIENT_CAPABILITIES_META_KEY]: {},
  [CLIENT_INFO_META_KEY]: GATEWAY,
});

export function relayedCapabilities(capabilities: unknown, { roots }: Server): JsonObject {
  const kept = (all: unknown): JsonObject =>
    Object.fromEntries(
      Object.entries(isObject(all) ? all : {})
        .filter(([name]) => !UNRELAYED.test(name) && (roots || name !== "roots"))
        .map(([name, value]) => [name, name === "extensions" ? kept(value) : value]),
    );
  return kept(capabilities);
}

/** A stateless request names its client's capabilities itself. */
export function statelessParams(params: JsonObject | undefined, server: Server): JsonObject {
  const capabilities = relayedCapabilities(metaOf(params)[CLIENT_CAPABILITIES_META_KEY], server);
  return withMeta(params, { [CLIENT_CAPABILITIES_META_KEY]: capabilities });
}

/** Answers with the server's result. Throws the server's own error as an `RpcRefusal`. */
export async function initialize(connection: Connection, params: JsonObject): Promise<JsonObject> {
  const { server, http } = connection;
  const isKnown = (revision: unknown): boolean => SUPPORTED_PROTOCOL_VERSIONS.includes(revision as string);
  const offer = {
    protocolVersion: isKnown(params.protocolVersion) ? params.protocolVersion : LATEST_PROTOCOL_VERSION,
    capabilities: relayedCapabilities(params.capabilities, server),
    clientInfo: params.clientInfo,
  };
  const answer = await connection.request("initialize", offer, { limit: "start_seconds" });
  if ("error" in answer) {
    throw new RpcRefusal(answer.error.code === ProtocolErrorCode.UnsupportedProtocolVersion ? 400 : 200, answer.error);
  }
  const { protocolVersion, capabilities } = answer.result;
  if (!isKnown(protocolVersion)) throw new ServerFailure(server, "chose a revision that the gateway does not speak");
  if (http) http.revision = protocolVersion as string;
  await connection.tell({ method: "notifications/initialized" });
  const relayed = relayedCapabilities(capabilities, server);
  // The list also changes when an admin accepts a tool.
  if (isObject(relayed.tools)) relayed.tools = { ...relayed.tools, listChanged: true };
  return { ...answer.result, capabilities: relayed };
}

/** Throws an `RpcRefusal` that sends the client to the handshake, unless the server speaks the stateless revision. */
export async function discover(connection: Connection): Promise<void> {
  const { server, http } = connection;
  let cause = "";
  try {
    const answer = await connection.request("server/discover", OWN_PARAMS, { limit: "start_seconds" });
    const revisions = "result" in answer && answer.result.supportedVersions;
    if (Array.isArray(revisions) && revisions.includes(STATELESS_REVISION)) return;
  } catch (error) {
    if (!(error instanceof ServerFailure)) throw error;
    // An older server answers this request with a 4xx. An older program may exit, or say nothing.
    const mayBeOlder = http ? error instanceof HttpRefusal && error.refused : !error.refused;
    if (!mayBeOlder) throw error;
    cause = ` ${error.message}`;
  }
  const message = `The MCP server "${server.name}" does not speak ${STATELESS_REVISION}; begin with initialize.${cause}`;
  throw unsupportedRevision(message, STATELESS_REVISION, SUPPORTED_PROTOCOL_VERSIONS);
}
