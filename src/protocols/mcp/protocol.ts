// MCP as the judge and the holds see it.

import type { CallText } from "../../base/calls.ts";
import type { CountersignError } from "../../base/errors.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { Protocol } from "../../base/protocol.ts";
import { jsonEvent, KEEP_ALIVE_COMMENT } from "../../base/sse.ts";
import type { Transcript } from "../../base/transcript.ts";
import { isRequestId, type RequestId, type RpcError } from "./messages.ts";

/** Not from the SDK, which is loaded only if the settings have a server. */
const [PARSE_ERROR, INVALID_REQUEST, INTERNAL_ERROR] = [-32700, -32600, -32603];

/** The name by which bindings, rules and receipts know a server's tool. */
export const callName = (server: string, tool: string): string => `mcp__${server}__${tool}`;

/** A call's native form is its server, with the method and params that are forwarded. */
export function readCall({ server, method, params }: JsonObject): CallText | undefined {
  if (typeof server !== "string" || typeof method !== "string" || !isObject(params)) return undefined;
  if (method !== "tools/call") return { name: callName(server, method), arguments: writeJson(params) };
  return { name: callName(server, String(params.name)), arguments: writeJson(params.arguments) };
}

/** `data.code` is the gateway's own stable code. */
export function rpcErrorOf({ code, status, message }: CountersignError, requestId: string): RpcError {
  const general = status < 500 ? INVALID_REQUEST : INTERNAL_ERROR;
  return { code: code === "invalid_json" ? PARSE_ERROR : general, message, data: { code, request_id: requestId } };
}

/** Null unless the body is a request. */
export const requestIdOf = (body: unknown): RequestId | null =>
  isObject(body) && typeof body.method === "string" && isRequestId(body.id) ? body.id : null;

function errorReply(error: CountersignError, requestId: string, body?: unknown): { status: number; body: JsonObject } {
  const id = requestIdOf(body);
  // Proxies and clients send a request again after a 5xx, and each copy would be a call.
  const status = id !== null && error.status >= 500 ? 200 : error.status;
  return { status, body: { jsonrpc: "2.0", id, error: rpcErrorOf(error, requestId) } };
}

/** A client sends no conversation, so the body that is judged is the gateway's own record of the session. */
export const mcp: Protocol = {
  name: "mcp",
  conversationFields: ["transcript"],
  transcript: (body) => body.transcript as Transcript,
  readCall,
  withArguments: ({ native }, _text, value) =>
    native.method === "tools/call"
      ? { ...native, params: { ...(native.params as JsonObject), arguments: value } }
      : undefined,
  release: ([call]) => call?.native ?? {},
  error: errorReply,
  errorEvent: (error, requestId, body) => jsonEvent(errorReply(error, requestId, body).body),
  keepAlive: KEEP_ALIVE_COMMENT,
};
