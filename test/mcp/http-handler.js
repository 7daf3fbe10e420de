// Serves an MCP server of the official SDK over HTTP, in both kinds of revision.

import { randomUUID } from "node:crypto";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/server";

/** `create` makes a server for an era. `optionsOf` gives more options for a session's transport. */
export function httpHandler(create, optionsOf = () => ({})) {
  const sessions = new Map();
  const stateless = createMcpHandler(({ era }) => create(era));
  async function handle(request, response) {
    const { "mcp-session-id": id, "mcp-protocol-version": revision, "mcp-method": method } = request.headers;
    if (id) return sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const isStateless = revision ? !SUPPORTED_PROTOCOL_VERSIONS.includes(revision) : method && method !== "initialize";
    if (isStateless) return toNodeHandler(stateless)(request, response);
    const transport = new NodeStreamableHTTPServerTransport({
      ...optionsOf(),
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (made) => void sessions.set(made, transport),
      onsessionclosed: (ended) => void sessions.delete(ended),
    });
    await create("legacy").connect(transport);
    await transport.handleRequest(request, response);
  }
  return { handle, sessions, notify: stateless.notify };
}
