// Checks every reply that a server writes, whoever asked for it, against the OpenAPI document.

import type { IncomingMessage, ServerResponse } from "node:http";
import { StringDecoder } from "node:string_decoder";
import { Ajv2020 } from "ajv/dist/2020.js";
import { createParser } from "eventsource-parser";
import type { OpenApi } from "../api/openapi/document.ts";
import { asEnforced } from "../api/openapi/for-clients.ts";
import { messageOf } from "../base/errors.ts";
import { pointerTo } from "../base/json/value.ts";

interface Reader {
  feed(text: string): void;
  end?(): void;
}

const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

function bodyReader(check: (text: string) => void): Reader {
  const pieces: string[] = [];
  return { feed: (text) => pieces.push(text), end: () => check(pieces.join("")) };
}

function lineReader(check: (text: string) => void): Reader {
  let rest = "";
  return {
    feed(text) {
      const lines = text.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? "";
      for (const line of lines) check(line);
    },
  };
}

/** Copies what is written to a reader, which is chosen once the status and headers are known. */
function tee(response: ServerResponse, open: (type: string) => Reader | undefined): void {
  const decoder = new StringDecoder();
  let reader: Reader | undefined;
  let headers: Record<string, unknown> | undefined;
  let opened = false;
  const copy = (piece: unknown): void => {
    if (!opened) reader = open(String(headers?.["content-type"] ?? response.getHeader("content-type") ?? ""));
    opened = true;
    if (typeof piece === "string" || piece instanceof Uint8Array) reader?.feed(decoder.write(piece));
  };
  const before = (method: "writeHead" | "write" | "end", listener: (...given: unknown[]) => void): void => {
    const original = response[method];
    response[method] = (...given: unknown[]) => {
      if (!response.writableEnded) listener(...given);
      return Reflect.apply(original, response, given);
    };
  };
  before("writeHead", (...given) => {
    headers = given.find((each) => typeof each === "object") as typeof headers;
  });
  before("write", copy);
  before("end", (piece) => {
    copy(piece);
    reader?.end?.();
  });
}

/** By the document's text, so that the gateways of one process compile each schema once. */
const validators = new Map<string, Ajv2020>();

function validatorOf(document: OpenApi): Ajv2020 {
  const text = JSON.stringify(document);
  const known = validators.get(text);
  if (known) return known;
  const ajv = new Ajv2020({ strict: false, meta: false, validateSchema: false, inlineRefs: false });
  validators.set(text, ajv);
  return ajv.addFormat("date-time", RFC_3339).addSchema(document, "openapi");
}

export class ReplyChecker {
  readonly #document: OpenApi;
  readonly #ajv: Ajv2020;
  /** Those with no parameter first, as the router tries them. */
  readonly #paths: [path: string, pattern: RegExp][];
  readonly #onMismatch: (mismatch: string) => void;

  constructor(published: OpenApi, onMismatch: (mismatch: string) => void) {
    const document = asEnforced(published);
    this.#document = document;
    this.#onMismatch = onMismatch;
    this.#ajv = validatorOf(document);
    this.#paths = Object.keys(document.paths)
      .sort((first, second) => Number(first.includes("{")) - Number(second.includes("{")))
      .map((path) => [path, new RegExp(`^${path.replace(/\{\w+\}/, "[^/]*")}/?(\\?|$)`)]);
  }

  /** Call it before anything is written. */
  watch({ method = "", url = "" }: IncomingMessage, response: ServerResponse): void {
    if (method !== "HEAD") tee(response, (type) => this.#readerFor(method, url, response.statusCode, type));
  }

  #readerFor(method: string, url: string, status: number, contentType: string): Reader | undefined {
    const verb = method.toLowerCase();
    const { paths } = this.#document;
    const [path] = this.#paths.find(([each, pattern]) => paths[each]?.[verb] && pattern.test(url)) ?? [];
    const reply = `${method} ${path ?? url} ${status}`;
    if (status >= 400) {
      const hasOwn = path !== undefined && paths[path]?.[verb]?.responses.default?.content;
      const failure = hasOwn ? ["paths", path, verb, "responses", "default"] : ["components", "responses", "Error"];
      return bodyReader(this.#check(reply, ...failure, "content", "application/json", "schema"));
    }
    // The console's files are no part of the API.
    if (path === undefined) return url.startsWith("/v1/") ? this.#note(`${reply}: no such route`) : undefined;

    const declared = paths[path]?.[verb]?.responses[status];
    if (declared && !declared.content && contentType === "") return undefined;
    const content = declared?.content ?? {};
    const type = Object.keys(content).find((each) => contentType.startsWith(each));
    if (type === undefined) return this.#note(`${reply}: the route declares no such reply of type "${contentType}"`);
    const place = ["paths", path, verb, "responses", String(status), "content", type];
    if (type === "application/json") return bodyReader(this.#check(reply, ...place, "schema"));
    if (!content[type]?.["x-item-schema"]) return undefined;
    const check = this.#check(reply, ...place, "x-item-schema");
    if (type !== "text/event-stream") return lineReader(check);
    // MCP gives a stream its first id in an event with no data.
    const isMark = (data: string, id?: string): boolean => data === "" && id !== undefined && path.startsWith("/mcp/");
    return createParser({ onEvent: ({ data, id }) => data === "[DONE]" || isMark(data, id) || check(data) });
  }

  #check(reply: string, ...place: string[]): (text: string) => void {
    const schema = `openapi#${encodeURI(pointerTo(...place))}`;
    return (text) => {
      try {
        if (this.#ajv.validate(schema, JSON.parse(text))) return;
        const issues = this.#ajv.errors?.map((at) => `${at.instancePath} ${at.message} ${JSON.stringify(at.params)}`);
        this.#note(`${reply}: ${issues?.join("; ")}`);
      } catch (error) {
        this.#note(`${reply}: ${messageOf(error)}`);
      }
    };
  }

  #note(mismatch: string): undefined {
    this.#onMismatch(mismatch);
  }
}
