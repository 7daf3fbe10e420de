// Each MCP server's endpoint, and the routes with which an admin reviews its tools.

import { Type } from "@sinclair/typebox";
import { CountersignError, notFound } from "../../base/errors.ts";
import { AnyObject, Closed, Name, OneOf, shapeReader } from "../../base/json/shape.ts";
import { sseEvent } from "../../base/sse.ts";
import type { Caller } from "../../identity/caller.ts";
import type { RequestContext } from "../../pipeline/context.ts";
import { type ForwardDeps, governForward } from "../../pipeline/forward.ts";
import { type SendToClient, writeMessage } from "../../protocols/mcp/messages.ts";
import { AcceptTools, ServerTools } from "../../protocols/mcp/pins.ts";
import { mcp, requestIdOf } from "../../protocols/mcp/protocol.ts";
import type { ClientRequest, McpProxy } from "../../protocols/mcp/proxy.ts";
import type { Server } from "../../protocols/mcp/transport.ts";
import { eventsOf, headerOf, JSON_TYPE, requestContextOf } from "../context.ts";
import { type Context, type Route, route } from "../route.ts";

/** Clients and proxies give up on a reply that has no headers, so a slow one becomes a stream. */
const OPEN_STREAM_MS = 10_000;
const CONFIRM_KEY_MS = 1000;
const LOOPBACK = new Set(["localhost", "127.0.0.1", "[::1]"]);

const McpMessage = AnyObject({ description: "One JSON-RPC message." });
const ServerList = Closed({
  items: Type.Array(Closed({ name: Type.String(), tenant: Type.String(), transport: OneOf(["stdio", "http"]) })),
});

const HEADERS = {
  "Mcp-Session-Id": "From the reply to `initialize`, in the revisions that have it.",
  "X-Session-Id": "Names the session whose calls rules see together, and within which an approval holds.",
};

const sessionName = shapeReader(Name());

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

/** Writes on the reply's stream, and cuts off a client that does not read it or whose key is revoked. */
function streamOf({ reply, confirmKey }: Context, mostUnread: number): { open(): void; relay: SendToClient } {
  const events = eventsOf(reply);
  const { raw } = reply;
  const open = (): void => {
    if (events.isOpen || raw.destroyed || raw.writableEnded) return;
    events.open();
    const check = (): Promise<unknown> =>
      confirmKey().catch((error: CountersignError) => error.code === "invalid_api_key" && raw.destroy());
    const timer = setInterval(check, CONFIRM_KEY_MS);
    raw.once("close", () => clearInterval(timer));
  };
  const relay: SendToClient = (message) => {
    open();
    if (raw.writableLength > mostUnread) raw.destroy();
    else if (events.isOpen && !raw.writableEnded) raw.write(sseEvent(writeMessage(message)));
  };
  return { open, relay };
}

export function mcpRoutes(deps: Deps): Route[] {
  const { mcpProxy, settings } = deps;

  const admit = (given: Context): { proxy: McpProxy; context: RequestContext; client: ClientRequest; open(): void } => {
    const { caller, id, request } = given;
    const { origin, accept = "*/*" } = request.headers;
    if (origin !== undefined && !isOwnOrigin(origin, deps.publicUrl())) {
      throw new CountersignError("forbidden", "Requests from a page of another origin are refused.");
    }
    if (!mcpProxy) throw notFound("MCP server", id);
    const server = mcpProxy.serverFor(caller, id);
    const named = headerOf(request, "x-session-id");
    if (named !== undefined && !sessionName.check(named).ok) {
      throw new CountersignError(
        "bad_request",
        "X-Session-Id must have 1 to 256 characters, and no control character.",
      );
    }
    const context = requestContextOf(given);
    const stream = /text\/event-stream|\*\/\*/.test(accept) ? streamOf(given, settings.limits.body_bytes) : undefined;
    const client: ClientRequest = {
      caller,
      server,
      headers: request.headers,
      requestId: request.id,
      sessionName: named,
      hangUp: context.signal,
      abort: context.abort,
      confirmKey: context.confirmKey,
      relay: stream?.relay,
      observation: deps.observer.begin(caller),
      govern: (call) => governForward(deps, context, call),
    };
    return { proxy: mcpProxy, context, client, open: () => stream?.open() };
  };

  const post = async (given: Context): Promise<void> => {
    const { reply } = given;
    const { proxy, context, client, open } = admit(given);
    // The reply to `initialize` has a header that is not known until it ends.
    const timer = isInitialize(context.body) ? undefined : setTimeout(open, OPEN_STREAM_MS);
    const { status, answer, sessionId } = await proxy.receive(client, context.body).finally(() => clearTimeout(timer));
    await context.confirmKey();
    const text = answer && writeMessage({ id: requestIdOf(context.body), ...answer });
    if (reply.events?.isOpen) return reply.events.end(text && sseEvent(text));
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
      events: McpMessage,
      async handle(given) {
        const { proxy, client, open } = admit(given);
        const { relay } = client;
        if (!relay) throw new CountersignError("bad_request", "Send Accept: text/event-stream.", { status: 406 });
        requireSession(given);
        await proxy.listen({ ...client, relay }, open);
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
