// Each MCP server's endpoint, and the routes with which an admin reviews its tools.

import { Type } from "@sinclair/typebox";
import { CountersignError, notFound } from "../../base/errors.ts";
import { AnyObject, Closed, OneOf } from "../../base/json/shape.ts";
import { sessionIn } from "../../contract/contracts.ts";
import type { Caller } from "../../identity/caller.ts";
import type { RequestContext } from "../../pipeline/context.ts";
import { type ForwardDeps, governForward } from "../../pipeline/forward.ts";
import { STATELESS_REVISION, writeMessage } from "../../protocols/mcp/messages.ts";
import { AcceptTools, ServerTools } from "../../protocols/mcp/pins.ts";
import { mcp, requestIdOf } from "../../protocols/mcp/protocol.ts";
import type { ClientRequest, McpProxy, ProxyReply } from "../../protocols/mcp/proxy.ts";
import { FIRST_RESUMABLE_REVISION, LAST_EVENT, type ResumableReply } from "../../protocols/mcp/resumable.ts";
import type { Server } from "../../protocols/mcp/transport.ts";
import { eventsOf, headerOf, JSON_TYPE, requestContextOf } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";
import { isRevoked, McpStream } from "./mcp-stream.ts";

/** Clients and proxies give up on a reply that has no headers, so a slow one becomes a stream. */
const OPEN_STREAM_MS = 10_000;
const LOOPBACK = new Set(["localhost", "127.0.0.1", "[::1]"]);

const McpMessage = AnyObject({ description: "One JSON-RPC message." });
const ServerList = Closed({
  items: Type.Array(Closed({ name: Type.String(), tenant: Type.String(), transport: OneOf(["stdio", "http"]) })),
});

const HEADERS = {
  "Mcp-Session-Id": "From the reply to `initialize`, in the revisions that have it.",
  "X-Session-Id": "Names the session whose calls rules see together, and within which an approval holds.",
};

interface Deps extends ForwardDeps {
  /** Undefined unless `mcp_servers` is set. */
  mcpProxy: McpProxy | undefined;
  publicUrl(): string;
}

/** A page of another site may have had its name resolve to the gateway's address. */
function isOwnOrigin(origin: string, publicUrl: string): boolean {
  if (!URL.canParse(origin)) return false;
  const [given, own] = [new URL(origin), new URL(publicUrl)];
  return given.origin === own.origin || (LOOPBACK.has(given.hostname) && given.port === own.port);
}

/** In a session, and in a revision whose clients can come back for the rest. */
function beginResumable({ replies }: McpProxy, { request }: Context, body: unknown): ResumableReply | undefined {
  const [session, revision = ""] = ["mcp-session-id", "mcp-protocol-version"].map((name) => headerOf(request, name));
  const id = requestIdOf(body);
  const resumes = revision >= FIRST_RESUMABLE_REVISION && revision < STATELESS_REVISION;
  return session && resumes && id !== null ? replies.begin(session, id) : undefined;
}

interface Admitted {
  proxy: McpProxy;
  context: RequestContext;
  client: ClientRequest;
  /** Undefined if the client accepts none. */
  stream: McpStream | undefined;
}

export function mcpRoutes(deps: Deps): Route[] {
  const { mcpProxy, settings } = deps;

  const admit = (given: Context): Admitted => {
    const { caller, id, request } = given;
    const { origin, accept = "*/*" } = request.headers;
    if (origin !== undefined && !isOwnOrigin(origin, deps.publicUrl())) {
      throw new CountersignError("forbidden", "Requests from a page of another origin are refused.");
    }
    if (!mcpProxy) throw notFound("MCP server", id);
    const server = mcpProxy.serverFor(caller, id);
    const named = headerOf(request, "x-session-id");
    if (named !== undefined) sessionIn({ name: "X-Session-Id", value: named });
    const context = requestContextOf(given);
    const stream = /text\/event-stream|\*\/\*/.test(accept)
      ? new McpStream(given, settings.limits.body_bytes, () => beginResumable(mcpProxy, given, context.body))
      : undefined;
    const client: ClientRequest = {
      caller,
      server,
      headers: request.headers,
      requestId: request.id,
      sessionName: named,
      hangUp: context.signal,
      abort: context.abort,
      reserve: context.reserve,
      confirmKey: context.confirmKey,
      relay: stream?.relay,
      observation: deps.observer.begin(caller),
      govern: (call) => {
        // A client that would rather have a stream gets one here, where every refusal with an HTTP status is past.
        if (accept.startsWith("text/event-stream")) stream?.open();
        return governForward(deps, context, call);
      },
    };
    return { proxy: mcpProxy, context, client, stream };
  };

  const post = async (given: Context): Promise<void> => {
    const { reply } = given;
    const { proxy, context, client, stream } = admit(given);
    // The reply to `initialize` has a header that is not known until it ends.
    const timer = stream && !isInitialize(context.body) ? setTimeout(stream.open, OPEN_STREAM_MS) : undefined;
    let received: ProxyReply;
    try {
      received = await proxy.receive(client, context.body);
      // An outage must not turn the answer to a call that ran into an error, at which the client would repeat it.
      await context.confirmKey().catch((error: unknown) => isRevoked(error) && Promise.reject(error));
    } catch (error) {
      stream?.abandon();
      throw error;
    } finally {
      clearTimeout(timer);
    }
    const { status, answer, sessionId } = received;
    const message = answer && { id: requestIdOf(context.body), ...answer };
    if (reply.events?.isOpen) return stream?.end(message);
    const text = message && writeMessage(message);
    if (sessionId) reply.header("mcp-session-id", sessionId);
    if (text) reply.type(JSON_TYPE);
    reply.code(status).send(text);
  };

  const administered = (admin: Caller, name: string): { proxy: McpProxy; server: Server } => {
    const server = mcpProxy?.serversOf(admin).find((each) => each.name === name);
    if (!mcpProxy || !server) throw notFound("MCP server", name);
    return { proxy: mcpProxy, server };
  };

  const endpoint = {
    path: "/mcp/:server",
    roles: ["agent"],
    protocol: mcp,
    errors: McpMessage,
    headers: HEADERS,
  } as const;
  return [
    route({
      ...endpoint,
      method: "POST",
      summary: "Send a message to an MCP server, with its calls judged",
      contract: McpMessage,
      answers: McpMessage,
      accepts: "The message needs no answer.",
      events: McpMessage,
      handle: post,
    }),
    route({
      ...endpoint,
      method: "GET",
      summary: "Receive the messages of an MCP session that belong to no request",
      headers: { ...HEADERS, "Last-Event-ID": "Asks instead for the rest of the reply that had this event." },
      noContent: "That event was the last of its reply.",
      events: McpMessage,
      async handle(given) {
        const { proxy, client, stream } = admit(given);
        if (!stream) throw new CountersignError("bad_request", "Send Accept: text/event-stream.", { status: 406 });
        requireSession(given);
        const last = headerOf(given.request, "last-event-id");
        // This status tells a client of server-sent events to stop coming back.
        if (last === LAST_EVENT) return void given.reply.code(204).send();
        if (last) return eventsOf(given.reply).end(await proxy.resume(client, last, stream));
        await proxy.listen({ ...client, relay: stream.relay }, stream.open);
        eventsOf(given.reply).end();
      },
    }),
    route({
      ...endpoint,
      method: "DELETE",
      summary: "End an MCP session",
      answers: Closed({}),
      async handle(given) {
        const { proxy, client } = admit(given);
        requireSession(given);
        await proxy.endSession(client);
        return {};
      },
    }),
    route({
      method: "GET",
      path: "/v1/mcp/servers",
      summary: "List the tenant's MCP servers",
      roles: ["admin"],
      answers: ServerList,
      handle: ({ caller }) => ({
        items: (mcpProxy?.serversOf(caller) ?? []).map(({ name, tenant, url }) => {
          return { name, tenant, transport: url ? "http" : "stdio" };
        }),
      }),
    }),
    route({
      method: "GET",
      path: "/v1/mcp/servers/:server",
      summary: "Ask an MCP server for its tools, and compare them with those that are pinned",
      roles: ["admin"],
      answers: ServerTools,
      handle({ caller, id }) {
        const { proxy, server } = administered(caller, id);
        return proxy.review(server);
      },
    }),
    route({
      method: "POST",
      path: "/v1/mcp/servers/:server/accept",
      summary: "Pin tools that an MCP server has changed or added",
      roles: ["admin"],
      body: AcceptTools,
      answers: ServerTools,
      async handle({ caller, id, body }) {
        const { proxy, server } = administered(caller, id);
        return { name: id, error: null, tools: await proxy.pins.accept(server, body, caller.principal) };
      },
    }),
  ];
}

const isInitialize = (body: unknown): boolean => (body as { method?: unknown } | null)?.method === "initialize";

function requireSession({ request }: Context): void {
  if (headerOf(request, "mcp-session-id") !== undefined) return;
  const options = { status: 405, headers: { allow: "POST" } };
  throw new CountersignError("bad_request", "Without an Mcp-Session-Id, this address takes only POST.", options);
}
