// A request that is judged before it is forwarded: `tools/call`, `resources/read` or `prompts/get`.

import { ProtocolErrorCode } from "@modelcontextprotocol/server";
import type { CallText, ToolCall } from "../../base/calls.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { CallToForward } from "../../base/protocol.ts";
import type { Db } from "../../store/database.ts";
import type { Connection, RpcOptions } from "./connection.ts";
import { checkHeaders, headersFor, type RequestHeaders, repeatedArguments } from "./headers.ts";
import { metaOf, type RpcAnswer, RpcRefusal, type RpcRequest, type SendToClient } from "./messages.ts";
import { misnamedArgument } from "./misnamed.ts";
import type { Pins } from "./pins.ts";
import { readCall } from "./protocol.ts";
import type { Session } from "./session.ts";
import type { ListedTool } from "./tools.ts";
import { ServerFailure } from "./transport.ts";

/** A server may act on any other entry of `_meta`, and no rule or approver would have seen it. */
const RELAYED_META =
  /^(progressToken|traceparent|tracestate|io\.modelcontextprotocol\/(protocolVersion|client\w+|logLevel))$/;
/** A tool that is not listed may be new, but a client must not make the gateway list them at every call. */
const RELIST_MS = 1000;

export interface CallOptions {
  headers: RequestHeaders;
  /** Aborted when the client cancels the request. */
  signal: AbortSignal;
  /** Aborts `signal` if the cancellation went to another replica. Stateless requests are cancelled by hanging up. */
  checkCancelled?: ((tx: Db) => Promise<void>) | undefined;
  relay: SendToClient | undefined;
  reserve: RpcOptions["reserve"];
}

const invalidParams = (message: string): RpcRefusal =>
  new RpcRefusal(200, { code: ProtocolErrorCode.InvalidParams, message });

function textIn(params: JsonObject, field: string): string {
  if (typeof params[field] !== "string") throw invalidParams(`params.${field} must be a string.`);
  return params[field];
}

/** The fields that say what the request does. No others are forwarded, since a lax parser may take `Name` for `name`. */
function judgedParams(method: string, params: JsonObject): JsonObject {
  if (params.task !== undefined) throw invalidParams("The gateway does not relay tasks. Remove params.task.");
  if (method === "resources/read") return { uri: textIn(params, "uri") };
  const given = params.arguments ?? {};
  if (!isObject(given)) throw invalidParams("params.arguments must be an object.");
  return { name: textIn(params, "name"), arguments: given };
}

/** The part of a stateless request's `_meta` that says who is asking. */
export function envelopeOf(params: JsonObject | undefined): JsonObject | undefined {
  const entries = Object.entries(metaOf(params)).filter(([key]) => key.includes("/") && RELAYED_META.test(key));
  return entries.length > 0 ? { _meta: Object.fromEntries(entries) } : undefined;
}

export class ServerCall {
  readonly session: Session;
  readonly method: string;
  readonly call: ToolCall;
  readonly signal: AbortSignal;
  readonly checkCancelled: CallOptions["checkCancelled"];
  /** Set on a repeat that brings the input which the server asked for. */
  readonly requestState: string | undefined;
  /** Undefined if the server does not list it, or if the request is not for a tool. */
  tool: ListedTool | undefined;
  /** What the judge knows of it. Undefined if the server offers no such thing. */
  offered: CallToForward<never, never>["tool"];
  readonly #params: JsonObject;
  readonly #given: JsonObject;
  readonly #relay: SendToClient | undefined;
  readonly #reserve: RpcOptions["reserve"];
  #headers: Record<string, string> = {};
  /** Progress that the gateway has reported itself. The server's is counted on from there. */
  #progress = 0;

  /** Connects first, so that no approval is spent on a server that cannot be reached. Throws an `RpcRefusal`. */
  static async prepare(
    session: Session,
    pins: Pick<Pins, "review">,
    request: RpcRequest,
    options: CallOptions,
  ): Promise<ServerCall> {
    const prepared = new ServerCall(session, request, options);
    const connection = await session.connect();
    if (request.method !== "tools/call") return prepared;
    const { name, arguments: given } = prepared.#params;
    const envelope = prepared.#envelope();
    let tools = await session.tools(connection, envelope, options.reserve);
    if (!tools.has(name as string)) tools = await session.tools(connection, envelope, options.reserve, RELIST_MS);
    const pinned = await pins.review(session.server, tools);
    const tool = tools.get(name as string);
    if (!tool) return prepared;
    prepared.tool = tool;
    prepared.offered = {
      schema: tool.schema,
      unpinned: pinned.has(tool.digest) ? undefined : tool.digest,
      misnamed: misnamedArgument(tool.definition.inputSchema, given),
    };
    const repeated = repeatedArguments(tool.definition.inputSchema, given);
    checkHeaders(options.headers, repeated, session.id === undefined);
    prepared.#headers = headersFor(repeated);
    return prepared;
  }

  private constructor(session: Session, { id, method, params = {} }: RpcRequest, options: CallOptions) {
    const judged = judgedParams(method, params);
    const native = { server: session.server.name, method, params: judged };
    this.session = session;
    this.method = method;
    this.offered = method === "tools/call" ? undefined : {};
    this.signal = options.signal;
    this.checkCancelled = options.checkCancelled;
    this.requestState = session.id || params.requestState === undefined ? undefined : textIn(params, "requestState");
    this.call = { id: String(id), ...(readCall(native) as CallText), kind: "function", native, notes: [] };
    this.#params = judged;
    this.#given = params;
    this.#relay = options.relay;
    this.#reserve = options.reserve;
  }

  /** Tells a client that asked for progress that the call is still held. */
  reportWaiting(): void {
    const { progressToken } = metaOf(this.#given);
    if (progressToken === undefined || !this.#relay) return;
    const params = { progressToken, progress: ++this.#progress, message: "Waiting for approval" };
    this.#relay({ method: "notifications/progress", params });
  }

  /** The connection to forward on. A wait for approval can outlast the process, or the definition, that was judged. */
  async reconnect(): Promise<Connection> {
    const connection = await this.session.connect();
    if (!this.tool) return connection;
    const tools = await this.session.tools(connection, this.#envelope(), this.#reserve);
    if (tools.get(this.tool.definition.name)?.digest === this.tool.digest) return connection;
    throw new ServerFailure(this.session.server, "changed the tool after the call was judged", { refused: true });
  }

  /** `requestState` is the server's own, on a repeat. `edited` are an approver's arguments, in the place of the client's. */
  async forward(connection: Connection, requestState: unknown, edited?: JsonObject): Promise<RpcAnswer> {
    const headers = edited ? headersFor(repeatedArguments(this.tool?.definition.inputSchema, edited)) : this.#headers;
    const meta = Object.entries(metaOf(this.#given)).filter(([key]) => RELAYED_META.test(key));
    const params = {
      ...this.#params,
      ...(edited && { arguments: edited }),
      ...(!this.session.id && { inputResponses: this.#inputResponses(), requestState }),
      ...(meta.length > 0 && { _meta: Object.fromEntries(meta) }),
    };
    const relay = this.#progress > 0 ? this.#relayAfterWaiting : this.#relay;
    const options = { limit: "call_seconds", signal: this.signal, relay, reserve: this.#reserve, headers } as const;
    return connection.request(this.method, params, options);
  }

  #inputResponses(): unknown {
    const { inputResponses } = this.#given;
    if (this.session.server.roots || !isObject(inputResponses)) return inputResponses;
    return Object.fromEntries(Object.entries(inputResponses).filter(([, one]) => !(isObject(one) && "roots" in one)));
  }

  #envelope(): JsonObject | undefined {
    return this.session.id ? undefined : envelopeOf(this.#given);
  }

  /** Progress must always increase. */
  readonly #relayAfterWaiting: SendToClient = (message) => {
    if (message.method !== "notifications/progress") return this.#relay?.(message);
    const params = { ...message.params };
    for (const field of ["progress", "total"]) {
      if (typeof params[field] === "number") params[field] += this.#progress + 1;
    }
    return this.#relay?.({ method: message.method, params });
  };
}
