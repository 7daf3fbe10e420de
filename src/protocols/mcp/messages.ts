// JSON-RPC messages as MCP uses them. They are read with the gateway's own JSON reader, which keeps every number exact.

import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";

export type RequestId = string | number;

export interface RpcNotification {
  method: string;
  params?: JsonObject | undefined;
}

export interface RpcRequest extends RpcNotification {
  id: RequestId;
}

export interface RpcError {
  code: number;
  message: string;
  data?: unknown;
}

export type RpcAnswer = { result: JsonObject } | { error: RpcError };
export type RpcResponse = RpcAnswer & { id: RequestId | null };
export type RpcMessage = RpcRequest | RpcNotification | RpcResponse;

/** Writes a server's message on a stream to the client. */
export type SendToClient = (message: RpcRequest | RpcNotification) => void;

/** The revision with no handshake and no sessions. The SDK lists those that have them. */
export const STATELESS_REVISION = "2026-07-28";

/** A request that the protocol itself rules out, with the HTTP status that says so. */
export class RpcRefusal extends Error {
  readonly status: number;
  readonly error: RpcError;

  constructor(status: number, error: RpcError) {
    super(error.message);
    this.status = status;
    this.error = error;
  }
}

export const isRequestId = (id: unknown): id is RequestId => typeof id === "string" || typeof id === "number";

/** Leaves out any field that JSON-RPC does not have. Undefined if the value is no message. */
export function messageFrom(value: unknown): RpcMessage | undefined {
  if (!isObject(value) || value.jsonrpc !== "2.0") return undefined;
  const { id, method, params, result, error } = value;
  if (typeof method === "string") {
    if (params !== undefined && !isObject(params)) return undefined;
    if (id === undefined) return { method, params };
    return isRequestId(id) ? { id, method, params } : undefined;
  }
  if (error === undefined) return isRequestId(id) && isObject(result) ? { id, result } : undefined;
  if (result !== undefined || !isObject(error)) return undefined;
  const { code, message, data } = error;
  if (typeof code !== "number" || typeof message !== "string") return undefined;
  return { id: isRequestId(id) ? id : null, error: { code, message, data } };
}

export const writeMessage = (message: RpcMessage): string => writeJson({ jsonrpc: "2.0", ...message });

export const metaOf = (holder: JsonObject | undefined): JsonObject => (isObject(holder?._meta) ? holder._meta : {});

/** Params or a result, with these entries in its `_meta`. */
export function withMeta(holder: JsonObject | undefined, entries: JsonObject): JsonObject {
  return { ...holder, _meta: { ...metaOf(holder), ...entries } };
}
