// Reads a client's POST as one message of a known revision, and says which methods the gateway relays.

import {
  classifyInboundRequest,
  PROTOCOL_VERSION_META_KEY,
  ProtocolErrorCode,
  SUPPORTED_PROTOCOL_VERSIONS,
} from "@modelcontextprotocol/server";
import { checkHeaders, HEADER_MISMATCH, type RequestHeaders, repeatedOf } from "./headers.ts";
import {
  messageFrom,
  metaOf,
  type RpcMessage,
  type RpcNotification,
  RpcRefusal,
  STATELESS_REVISION,
} from "./messages.ts";

const SHARED = [
  "tools/list",
  "tools/call",
  "prompts/list",
  "prompts/get",
  "resources/list",
  "resources/templates/list",
  "resources/read",
  "completion/complete",
];
const WITH_SESSION = new Set([
  ...SHARED,
  "initialize",
  "ping",
  "logging/setLevel",
  "resources/subscribe",
  "resources/unsubscribe",
]);
const STATELESS = new Set([...SHARED, "server/discover", "subscriptions/listen"]);

export interface Inbound {
  message: RpcMessage;
  stateless: boolean;
}

export function unsupportedRevision(message: string, requested: unknown, supported: readonly string[]): RpcRefusal {
  const code = ProtocolErrorCode.UnsupportedProtocolVersion;
  return new RpcRefusal(400, { code, message, data: { supported, requested } });
}

const claimsRevision = ({ params }: RpcNotification): boolean => PROTOCOL_VERSION_META_KEY in metaOf(params);

/** Throws an `RpcRefusal`. */
export function readInbound(body: unknown, headers: RequestHeaders): Inbound {
  const message = messageFrom(body);
  if (!message) {
    const why = Array.isArray(body) ? "Batches are not accepted: send one message" : "The body is no JSON-RPC message";
    throw new RpcRefusal(400, { code: ProtocolErrorCode.InvalidRequest, message: `${why}.` });
  }
  const revision = headers["mcp-protocol-version"] as string | undefined;
  // The SDK's answer for most messages of a session, without the cost of its validation.
  const isPlain =
    SUPPORTED_PROTOCOL_VERSIONS.includes(revision ?? "") && "method" in message && !claimsRevision(message);
  const route = isPlain
    ? ({ kind: "legacy" } as const)
    : classifyInboundRequest({ httpMethod: "POST", protocolVersionHeader: revision, body });
  if (route.kind === "reject") {
    throw new RpcRefusal(route.httpStatus, { code: route.code, message: route.message, data: route.data });
  }
  const stateless = route.kind === "modern";
  const requested = stateless ? route.classification.revision : revision;
  const supported = stateless ? [STATELESS_REVISION] : SUPPORTED_PROTOCOL_VERSIONS;
  const negotiates = !stateless && "method" in message && message.method === "initialize";
  if (requested !== undefined && !negotiates && !supported.includes(requested)) {
    throw unsupportedRevision("The gateway does not speak this revision of MCP.", requested, supported);
  }
  if (!("method" in message)) return { message, stateless };

  const isRequest = "id" in message;
  if (stateless && isRequest && revision === undefined) {
    throw new RpcRefusal(400, { code: HEADER_MISMATCH, message: "The header mcp-protocol-version is missing." });
  }
  checkHeaders(headers, repeatedOf(message.method, message.params), stateless && isRequest);
  if (isRequest && !(stateless ? STATELESS : WITH_SESSION).has(message.method)) {
    const error = { code: ProtocolErrorCode.MethodNotFound, message: "The gateway does not relay this method." };
    // To a client with a session, a 404 says that the session is over.
    throw new RpcRefusal(stateless ? 404 : 200, error);
  }
  if (!isRequest && !message.method.startsWith("notifications/")) {
    throw new RpcRefusal(400, { code: ProtocolErrorCode.InvalidRequest, message: "A request needs an id." });
  }
  return { message, stateless };
}
