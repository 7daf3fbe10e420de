// A server's whole list of tools, each with the digest that pins it.

import { canonicalJson, digestOf } from "../../base/json/canonical.ts";
import { Name, shapeReader } from "../../base/json/shape.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { Reserve } from "../../upstream/weight.ts";
import type { Connection } from "./connection.ts";
import { RpcRefusal } from "./messages.ts";
import { type Server, ServerFailure } from "./transport.ts";

export interface ListedTool {
  definition: JsonObject & { name: string };
  /** Of the whole definition. */
  digest: string;
  /** JSON text. */
  schema: string;
}

export type ToolList = ReadonlyMap<string, ListedTool>;

/** These are judged under the name that a tool of the same name would have. */
export const JUDGED_METHODS: ReadonlySet<string> = new Set(["resources/read", "prompts/get"]);

const toolName = shapeReader(Name({ maxLength: 180 }));

/** Each session keeps its list, and there may be thousands. So they share the tools that are alike. */
const lastListed = new WeakMap<Server, ToolList>();

export function listedTool(definition: ListedTool["definition"]): ListedTool {
  return { definition, digest: digestOf(canonicalJson(definition)), schema: writeJson(definition.inputSchema) };
}

/** Reads every page. Throws the server's own error as an `RpcRefusal`. */
export async function listTools(
  connection: Connection,
  params: JsonObject | undefined,
  reserve?: Reserve,
): Promise<ToolList> {
  const { server } = connection;
  const { limits } = server;
  const invalid = (what: string): ServerFailure => new ServerFailure(server, `listed ${what}`);
  const tools = new Map<string, ListedTool>();
  const deadline = performance.now() + limits.start_seconds * 1000;
  let size = 0;
  for (let cursor: unknown, pages = 0; pages === 0 || cursor; pages++) {
    if (pages > limits.tools || performance.now() > deadline) throw invalid("its tools in pages without end");
    const paged = cursor ? { ...params, cursor } : params;
    const answer = await connection.request("tools/list", paged, { limit: "start_seconds", reserve });
    if ("error" in answer) throw new RpcRefusal(200, answer.error);
    if (!Array.isArray(answer.result.tools)) throw invalid("something other than tools");
    cursor = answer.result.nextCursor;
    for (const given of answer.result.tools as unknown[]) {
      if (!isObject(given) || !toolName.check(given.name).ok) throw invalid("a tool with no usable name");
      // It is about tasks, which are not relayed, and a server sends it in some revisions only.
      const { execution: _, ...definition } = given as ListedTool["definition"];
      const name = JSON.stringify(definition.name);
      if (tools.has(definition.name) || JUDGED_METHODS.has(definition.name)) throw invalid(`the taken name ${name}`);
      if (!isObject(definition.inputSchema)) throw invalid(`the tool ${name} with no inputSchema`);
      const tool = listedTool(definition);
      if (Buffer.byteLength(tool.schema) > limits.schema_bytes) {
        throw invalid(`the tool ${name} with a schema over ${limits.schema_bytes} bytes (limits.schema_bytes)`);
      }
      size += writeJson(definition).length;
      if (size > limits.body_bytes) throw invalid(`over ${limits.body_bytes} bytes of tools (limits.body_bytes)`);
      const known = lastListed.get(server)?.get(definition.name);
      if (tools.set(definition.name, known?.digest === tool.digest ? known : tool).size > limits.tools)
        throw invalid(`over ${limits.tools} tools (limits.tools)`);
    }
  }
  lastListed.set(server, tools);
  return tools;
}
