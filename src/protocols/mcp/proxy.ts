// The MCP endpoint of each server. It relays what the specification has, and hands each call to the judge.

import { once } from "node:events";
import { ProtocolErrorCode, SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/server";
import { CountersignError, messageOf, notFound } from "../../base/errors.ts";
import { readJson } from "../../base/json/read.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { Log } from "../../base/log.ts";
import { bindingFor, governanceOf } from "../../contract/governance.ts";
import { type Caller, profileOf } from "../../identity/caller.ts";
import { needsStore, type UnlessAway } from "../../store/availability.ts";
import type { Bus } from "../../store/bus.ts";
import type { Db } from "../../store/database.ts";
import type { Reserve } from "../../upstream/weight.ts";
import { type CallOptions, envelopeOf, ServerCall } from "./call.ts";
import { CallLog } from "./call-log.ts";
import { isCancelled, storeCancellation } from "./cancellations.ts";
import { type CallContext, checkListed, type ForwardingDeps, forwardCall } from "./forward.ts";
import { relayedCapabilities, statelessParams } from "./handshake.ts";
import type { RequestHeaders } from "./headers.ts";
import { readInbound } from "./inbound.ts";
import { inspectServer } from "./inspect.ts";
import {
  isRequestId,
  type RpcAnswer,
  type RpcNotification,
  RpcRefusal,
  type RpcRequest,
  type RpcResponse,
  type SendToClient,
  STATELESS_REVISION,
} from "./messages.ts";
import { PINS_CHANNEL, Pins, type ServerTools } from "./pins.ts";
import { callName } from "./protocol.ts";
import { ResumableReplies } from "./resumable.ts";
import type { Session } from "./session.ts";
import { McpSessions } from "./sessions.ts";
import { JUDGED_METHODS } from "./tools.ts";
import { type Server, ServerFailure, serverOf } from "./transport.ts";

/** Carries a client's answer or cancellation to the replica that has the request. */
const FOLLOW_UP_CHANNEL = "mcp-follow-up";

/** One HTTP request of a client. */
export interface ClientRequest extends CallContext {
  server: Server;
  headers: RequestHeaders;
  abort(reason: unknown): void;
  /** Counts what a server sends against the heap. Throws `overloaded`. */
  reserve: Reserve;
  /** Undefined if the client accepts no stream. */
  relay: SendToClient | undefined;
}

/** With no `answer`, the message needs none. */
export interface ProxyReply {
  status: number;
  answer?: RpcAnswer;
  sessionId?: string | undefined;
}

interface Deps extends Omit<ForwardingDeps, "callLog"> {
  log: Log;
  db: Db;
  bus: Bus;
}

const CANCELLED = -32800;
const ACCEPTED: ProxyReply = { status: 202 };

export class McpProxy {
  readonly pins: Pins;
  readonly callLog: CallLog;
  readonly sessions: McpSessions;
  readonly replies: ResumableReplies;
  readonly #deps: Deps & ForwardingDeps;
  readonly #servers: Map<string, Server>;
  /** The requests that last until they are ended. */
  readonly #listening = new Set<AbortController>();
  #draining = false;

  static async open(deps: Deps): Promise<McpProxy> {
    const proxy = new McpProxy(deps);
    await proxy.callLog.renewLease();
    return proxy;
  }

  private constructor(deps: Deps) {
    const { settings, log, bus } = deps;
    this.#servers = new Map(
      Object.keys(settings.mcp_servers).map((name) => [name, serverOf(name, settings, log) as Server]),
    );
    this.pins = new Pins(deps);
    this.callLog = new CallLog(deps);
    this.#deps = { ...deps, callLog: this.callLog };
    this.sessions = new McpSessions(deps);
    this.replies = new ResumableReplies(2 * settings.limits.body_bytes);
    bus.subscribe(FOLLOW_UP_CHANNEL, (text) => {
      const [id, message] = readJson(text).value as [string, RpcNotification | RpcResponse];
      const session = this.sessions.local(id);
      if (session) followUp(session, message);
    });
    bus.subscribe(PINS_CHANNEL, (name) => {
      for (const { server, standalone } of this.sessions.all) {
        if (server.name === name) standalone?.relay({ method: "notifications/tools/list_changed" });
      }
    });
  }

  /** Those of an admin's tenant. The first admin key has them all. */
  serversOf({ tenant, root }: Caller): Server[] {
    return [...this.#servers.values()].filter((server) => root || server.tenant === tenant);
  }

  /** Throws unless the agent's key may use it. */
  serverFor(caller: Caller, name: string): Server {
    const server = this.#servers.get(name);
    if (server?.tenant !== caller.tenant) throw notFound("MCP server", name);
    checkListed(this.#deps.settings, caller, name);
    return server;
  }

  /** Asks the server what it offers now, and compares that with its pins. */
  async review(server: Server): Promise<ServerTools> {
    const { name } = server;
    try {
      const { tools } = await inspectServer(name, this.#deps.settings, this.#deps.log);
      return { name, error: null, tools: await this.pins.view(server, tools) };
    } catch (error) {
      if (!(error instanceof ServerFailure)) throw error;
      return { name, error: error.message, tools: await this.pins.view(server, undefined) };
    }
  }

  /** Answers a POST. */
  async receive(client: ClientRequest, body: unknown): Promise<ProxyReply> {
    try {
      const { message, stateless } = readInbound(body, client.headers);
      if (!("method" in message && "id" in message)) return stateless ? ACCEPTED : await this.#accept(client, message);
      if (stateless) return await this.#answerStateless(client, message);
      if (message.method === "initialize") {
        const session = await this.sessions.begin(
          client.server,
          client.caller.principal,
          message.params ?? {},
          unlessAwayOf(client),
        );
        return { status: 200, answer: { result: session.initializeResult ?? {} }, sessionId: session.id };
      }
      return { status: 200, answer: await this.#answerInSession(client, message) };
    } catch (error) {
      if (error instanceof RpcRefusal) return { status: error.status, answer: { error: error.error } };
      throw error;
    }
  }

  /** Answers a GET: relays the session's own messages until the client leaves. `open` starts the stream. */
  async listen(client: ClientRequest & { relay: SendToClient }, open: () => void): Promise<void> {
    const session = await this.#sessionOf(client);
    await this.#listenUntilEnded(client, async (ended) => {
      const standalone = { relay: client.relay, ended };
      session.standalone?.ended.abort();
      session.standalone = standalone;
      open();
      session.connection?.flush(client.relay);
      try {
        // When the server's stream ends, so does the client's, and it opens another.
        const listen = async () => (await session.connect()).http?.listen(ended.signal, client.reserve);
        const relayed = session.server.url && (await session.using(listen));
        if (!relayed && !ended.signal.aborted) await once(ended.signal, "abort");
      } catch (error) {
        if (!(error instanceof ServerFailure || error instanceof RpcRefusal)) throw error;
      } finally {
        if (session.standalone === standalone) session.standalone = undefined;
      }
    });
  }

  /** Answers a GET with `Last-Event-ID`: writes the rest of that reply, and resolves with its last event. */
  async resume(
    client: ClientRequest,
    last: string,
    stream: { open(): void; write(event: string): void },
  ): Promise<string> {
    const { id } = await this.#sessionOf(client);
    const ending = this.replies.resume(id as string, last, client.requestId, stream.write);
    stream.open();
    return ending;
  }

  /** Answers a DELETE. */
  async endSession(client: ClientRequest): Promise<void> {
    await this.sessions.end(await this.#sessionOf(client), unlessAwayOf(client));
  }

  /** Ends the streams that would otherwise keep the gateway from shutting down. */
  drain(): void {
    this.#draining = true;
    for (const ended of this.#listening) ended.abort(shuttingDown());
  }

  async close(): Promise<void> {
    await this.sessions.close();
    await this.callLog.close();
  }

  #sessionOf(client: ClientRequest): Promise<Session> {
    const { server, caller, headers } = client;
    const id = headers["mcp-session-id"];
    if (typeof id === "string") return this.sessions.find(server, caller.principal, id, unlessAwayOf(client));
    throw new CountersignError("bad_request", "Send the Mcp-Session-Id that initialize answered with.");
  }

  /** Takes a notification, or the answer to a server's request. */
  async #accept(client: ClientRequest, message: RpcNotification | RpcResponse): Promise<ProxyReply> {
    const session = await this.#sessionOf(client);
    const { db, bus, settings } = this.#deps;
    if ("method" in message && message.method !== "notifications/cancelled") {
      // The gateway sent `initialized` itself, and a client's progress has no request to belong to.
      if (message.method === "notifications/roots/list_changed" && session.server.roots) {
        await session.connection?.tell({ method: message.method });
      }
      return ACCEPTED;
    }
    if (followUp(session, message)) return ACCEPTED;
    if (settings.redis_url) bus.publish(FOLLOW_UP_CHANNEL, writeJson([session.id, message]));
    const cancelled = "method" in message && message.params?.requestId;
    if (isRequestId(cancelled)) {
      await unlessAwayOf(client)(
        () => storeCancellation(db, session.id as string, cancelled),
        () => {},
      );
    }
    // Clients also cancel requests that have been answered.
    if (bus.redis || "method" in message) return ACCEPTED;
    const advice = "With several replicas, set redis_url or route by Mcp-Session-Id.";
    throw new CountersignError("invalid_state", `No request on this replica awaits this answer. ${advice}`);
  }

  /** Here a client that hangs up has not cancelled. */
  async #answerInSession(client: ClientRequest, request: RpcRequest): Promise<RpcAnswer> {
    const session = await this.#sessionOf(client);
    if (session.requests.has(request.id)) {
      throw new RpcRefusal(200, {
        code: ProtocolErrorCode.InvalidRequest,
        message: "A request with this id is running.",
      });
    }
    // Clients ping to keep a session, which is no reason to keep or start a process.
    if (request.method === "ping") return { result: {} };
    const cancelled = new AbortController();
    const cancel = (reason: Error): void => {
      cancelled.abort(reason);
      // Ends a wait for approval.
      client.abort(reason);
    };
    const arrived = performance.now();
    const checkCancelled = async (tx: Db): Promise<void> => {
      if (await isCancelled(tx, session.id as string, request.id, this.#deps.clock.at(arrived))) cancel(cancellation());
    };
    session.requests.set(request.id, cancel);
    try {
      return await this.#answer(session, client, request, { signal: cancelled.signal, checkCancelled });
    } catch (error) {
      if (error === cancelled.signal.reason) return { error: { code: CANCELLED, message: messageOf(error) } };
      throw error;
    } finally {
      session.requests.delete(request.id);
    }
  }

  async #answerStateless(client: ClientRequest, given: RpcRequest): Promise<ProxyReply> {
    const { server, caller, hangUp } = client;
    const session = this.sessions.stateless(server, caller.principal);
    const request = { ...given, params: statelessParams(given.params, server) };
    const answerUntil = (signal: AbortSignal) => this.#answer(session, client, request, { signal });
    const answer = await (request.method === "subscriptions/listen"
      ? this.#listenUntilEnded(client, ({ signal }) => answerUntil(signal))
      : answerUntil(hangUp));
    if ("error" in answer) return { status: STATUS_OF_ERROR[answer.error.code] ?? 200, answer };
    const result = { ...answer.result };
    // No cache may give one principal what was fetched, or judged, for another.
    if (result.cacheScope !== undefined) result.cacheScope = "private";
    if (request.method === "server/discover") {
      const known = [STATELESS_REVISION, ...SUPPORTED_PROTOCOL_VERSIONS];
      result.supportedVersions = [result.supportedVersions].flat().filter((one) => known.includes(one as string));
      result.capabilities = relayedCapabilities(result.capabilities, server);
    }
    return { status: 200, answer: { result } };
  }

  #answer(
    session: Session,
    client: ClientRequest,
    request: RpcRequest,
    { signal, checkCancelled }: Pick<CallOptions, "signal" | "checkCancelled">,
  ): Promise<RpcAnswer> {
    const { id, method, params } = request;
    const { headers, relay, reserve } = client;
    return session.using(async () => {
      if (method === "tools/list" || method === "tools/call") await this.#endIfOutdated(session, client, params);
      if (method === "tools/list") return { result: await this.#listTools(session, client, params) };
      if (method === "tools/call" || JUDGED_METHODS.has(method)) {
        const call = await ServerCall.prepare(session, this.#pinsFor(client), request, {
          headers,
          signal,
          checkCancelled,
          relay,
          reserve,
        });
        return forwardCall(this.#deps, client, call);
      }
      const limit = method === "subscriptions/listen" ? undefined : "call_seconds";
      return session.request(method, params, { limit, signal, relay, reserve, clientId: id });
    });
  }

  /**
   * A process from before an upgrade of its program still offers the definitions that an admin has since replaced. Its
   * session would lose those tools, with nothing left to accept, so it gets a new process.
   */
  async #endIfOutdated(session: Session, client: ClientRequest, params: JsonObject | undefined): Promise<void> {
    const { connection, server, id } = session;
    if (!connection || connection.http || client.observation) return;
    const replaced = await this.pins.replacedSince(server, connection.openedAt);
    if (replaced.length === 0 || !connection.isOpen) return;
    const listed = await session.tools(connection, id ? undefined : envelopeOf(params), client.reserve);
    const isOutdated = [...listed.values()].some(({ digest }) => replaced.includes(digest));
    if (isOutdated && !connection.isBusy) await connection.close();
  }

  /** A profile that observes also notes the tools, and goes on without the pins if it must. */
  #pinsFor({ observation }: ClientRequest): Pick<Pins, "review"> {
    if (!observation) return this.pins;
    return {
      review: (server, listed) => {
        observation.sawTools(listed, () =>
          Array.from(listed, ([name, { definition }]) => ({
            name: callName(server.name, name),
            kind: "function",
            mcp_server: server.name,
            description: typeof definition.description === "string" ? definition.description : undefined,
            parameters: definition.inputSchema as JsonObject,
            annotations: isObject(definition.annotations) ? definition.annotations : undefined,
          })),
        );
        return observation.unlessAway(
          () => this.pins.review(server, listed),
          () => new Set(),
        );
      },
    };
  }

  /** In one page. Unless the key's profile observes, it lacks the tools that are not pinned or that the profile blocks. */
  async #listTools(session: Session, client: ClientRequest, params: JsonObject | undefined): Promise<JsonObject> {
    if (params?.cursor) {
      throw new RpcRefusal(200, {
        code: ProtocolErrorCode.InvalidParams,
        message: "The list has one page; send no cursor.",
      });
    }
    const { server, id } = session;
    const listed = await session.tools(await session.connect(), id ? undefined : envelopeOf(params), client.reserve, 0);
    const pinned = await this.#pinsFor(client).review(server, listed);
    const governance = governanceOf(profileOf(this.#deps.settings.profiles, client.caller.profile), undefined);
    const isBlocked = (name: string): boolean =>
      bindingFor(governance, callName(server.name, name)).binding?.verdict === "block";
    const tools = [...listed].flatMap(([name, { digest, definition }]) =>
      client.observation || (pinned.has(digest) && !isBlocked(name)) ? [definition] : [],
    );
    return id ? { tools } : { tools, resultType: "complete", ttlMs: 0, cacheScope: "private" };
  }

  async #listenUntilEnded<T>({ hangUp }: ClientRequest, listen: (ended: AbortController) => Promise<T>): Promise<T> {
    if (this.#draining) throw shuttingDown();
    hangUp.throwIfAborted();
    const ended = new AbortController();
    hangUp.addEventListener("abort", () => ended.abort(hangUp.reason));
    this.#listening.add(ended);
    try {
      return await listen(ended);
    } finally {
      this.#listening.delete(ended);
    }
  }
}

/** The stateless revision gives these errors a status of their own. */
const STATUS_OF_ERROR: Record<number, number> = {
  [ProtocolErrorCode.MethodNotFound]: 404,
  [ProtocolErrorCode.MissingRequiredClientCapability]: 400,
};

const unlessAwayOf = ({ observation }: ClientRequest): UnlessAway => observation?.unlessAway ?? needsStore;

const shuttingDown = (): CountersignError => new CountersignError("overloaded", "The gateway is shutting down.");

const cancellation = (): CountersignError => new CountersignError("bad_request", "The client cancelled the request.");

/** Applies a client's answer or cancellation. False if its request is not on this replica. */
function followUp(session: Session, message: RpcNotification | RpcResponse): boolean {
  if (!("method" in message)) return session.connection?.answer(message) ?? false;
  const id = message.params?.requestId;
  const cancel = isRequestId(id) ? session.requests.get(id) : undefined;
  cancel?.(cancellation());
  return cancel !== undefined;
}
