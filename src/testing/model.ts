// A scripted stand-in for a model's provider, on loopback. It is no language model.

import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { messageOf } from "../base/errors.ts";
import type { JsonObject } from "../base/json/value.ts";
import { INSTRUCTIONS } from "../memory/learning/extract.ts";
import { modelEntry } from "../upstream/catalogue.ts";
import { deliver } from "./deliver.ts";
import { DIALECTS } from "./dialects.ts";
import { errorReply, type ScriptedReply, textReply } from "./script.ts";

export interface ReceivedRequest {
  path: string;
  headers: IncomingHttpHeaders;
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into it freely
  body: Record<string, any>;
  /** The body as it was sent. */
  text: string;
  /** Resolves when the reply is over: true if it was sent whole, false if the connection closed first. */
  finished: Promise<boolean>;
}

/** A string stands for a reply of that text. */
export type Responder = (request: ReceivedRequest) => ScriptedReply | string | Promise<ScriptedReply | string>;
export type Script = ScriptedReply | string | Responder;
export type Embedder = (text: string, request: ReceivedRequest) => number[] | Promise<number[]>;

export interface ModelOptions {
  /** Default: a free one. */
  port?: number;
  respond?: Responder;
  embed?: Embedder;
}

const KEPT_REQUESTS = 10_000;
const BACKLOG = 8192;

export class ScriptedModel {
  /** The latest requests for a reply, in any protocol, oldest first. */
  readonly requests: ReceivedRequest[] = [];
  readonly extractionRequests: ReceivedRequest[] = [];
  readonly embeddingRequests: ReceivedRequest[] = [];
  /** Answers when the queue is empty. */
  respond: Responder;
  /** Answers the gateway's learning jobs, which run in the background and must not use up the queue. */
  extract: Responder = () => '{"facts":[]}';
  /** Gives the vector of one text. Until it is set, `/v1/embeddings` answers 404. If it throws, 500. */
  embed: Embedder | undefined;
  /** Answers `/v1/mcp`, where `conform` has its MCP server. @internal */
  mcp: ((request: ReceivedRequest) => ScriptedReply) | undefined;
  /** What `/v1/models` lists. */
  models = ["scripted"];
  /** The base URL, with its `/v1`. */
  url = "";
  readonly #queue: Script[] = [];
  readonly #server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    this.#serve(request, response).catch(() => response.destroy());
  });

  constructor({ respond = () => "This is a scripted reply.", embed }: ModelOptions) {
    this.respond = respond;
    this.embed = embed;
  }

  /** Queues replies: each answers one request, in order and in its protocol. */
  reply(...scripts: Script[]): this {
    this.#queue.push(...scripts);
    return this;
  }

  /** Forgets the queue and the requests. */
  reset(): void {
    for (const list of [this.#queue, this.requests, this.extractionRequests, this.embeddingRequests]) list.length = 0;
  }

  async listen(port: number): Promise<this> {
    await once(this.#server.listen({ port, host: "127.0.0.1", backlog: BACKLOG }), "listening");
    this.url = `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}/v1`;
    return this;
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const finished = new Promise<boolean>((resolve) => response.once("close", () => resolve(response.writableEnded)));
    const text = await readText(incoming);
    const request = {
      path: incoming.url ?? "",
      headers: incoming.headers,
      body: JSON.parse(text || "{}"),
      text,
      finished,
    };
    const reply = await this.#answer(request).catch((error) => errorReply(500, messageOf(error)));
    await deliver(reply, request.body, response, DIALECTS.get(request.path.split("?")[0]));
  }

  async #answer(request: ReceivedRequest): Promise<ScriptedReply> {
    const [path] = request.path.split("?");
    if (DIALECTS.has(path)) {
      const extracts = request.body.messages?.[0]?.content?.startsWith?.(INSTRUCTIONS);
      record(extracts ? this.extractionRequests : this.requests, request);
      const script = extracts ? this.extract : (this.#queue.shift() ?? this.respond);
      const reply = typeof script === "function" ? await script(request) : script;
      return typeof reply === "string" ? textReply(reply) : reply;
    }
    if (path === "/v1/embeddings" && this.embed) {
      record(this.embeddingRequests, request);
      return { body: await embeddings(this.embed, request) };
    }
    if (path === "/v1/mcp" && this.mcp) return this.mcp(request);
    if (path !== "/v1/models") return errorReply(404, `The scripted model has no ${path}.`);
    return { body: { object: "list", data: this.models.map((id) => modelEntry(id, "scripted")) } };
  }
}

function record(requests: ReceivedRequest[], request: ReceivedRequest): void {
  if (requests.push(request) > KEPT_REQUESTS) requests.shift();
}

async function embeddings(embed: Embedder, request: ReceivedRequest): Promise<JsonObject> {
  const { input, model, encoding_format } = request.body;
  const vectors = await Promise.all([input].flat().map((text: string) => embed(text, request)));
  const data = vectors.map((vector, index) => ({
    object: "embedding",
    index,
    embedding: encoding_format === "base64" ? Buffer.from(new Float32Array(vector).buffer).toString("base64") : vector,
  }));
  return { object: "list", model, data, usage: { prompt_tokens: data.length, total_tokens: data.length } };
}

export function startModel(options: ModelOptions = {}): Promise<ScriptedModel> {
  return new ScriptedModel(options).listen(options.port ?? 0);
}
