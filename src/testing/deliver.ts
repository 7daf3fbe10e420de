// Writes a scripted reply to a socket, with its delays, splits and faults.

import type { ServerResponse } from "node:http";
import { setTimeout as delay, setImmediate as turn } from "node:timers/promises";
import { type JsonObject, writeJson } from "../base/json/value.ts";
import { CHAT_DIALECT, type ModelDialect } from "./dialects.ts";
import type { ScriptedReply } from "./script.ts";

type Piece = string | Uint8Array;

interface Content {
  type: string;
  pieces: Iterable<Piece> | AsyncIterable<Piece>;
}

function eventStream(events: (JsonObject | string)[], { write }: ModelDialect): Content {
  return { type: "text/event-stream", pieces: events.map(write) };
}

function json(value: unknown): Content {
  return { type: "application/json", pieces: [writeJson(value)] };
}

function contentOf(reply: ScriptedReply, request: JsonObject, dialect: ModelDialect): Content | undefined {
  const { completion, events, body } = reply;
  if (events) return eventStream(events, dialect);
  if (completion) {
    const whole = dialect.whole(completion, request);
    return request.stream === true ? eventStream(dialect.events(whole, request), dialect) : json(whole);
  }
  if (body === undefined) return undefined;
  const type = request.stream === true ? "text/event-stream" : "application/json";
  if (typeof body === "string" || body instanceof Uint8Array) return { type, pieces: [body] };
  return Symbol.iterator in body || Symbol.asyncIterator in body
    ? { type, pieces: body as Content["pieces"] }
    : json(body);
}

function* split(piece: Piece, size: number | undefined): Generator<Piece> {
  if (!size) return yield piece;
  const bytes = Buffer.from(piece);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

export async function deliver(
  reply: ScriptedReply,
  request: JsonObject,
  response: ServerResponse,
  dialect = CHAT_DIALECT,
): Promise<void> {
  const { status = 200, headers, delayMs, splitBytes, gapMs, end } = reply;
  const content = contentOf(reply, request, dialect);
  if (delayMs) await delay(delayMs, undefined, { ref: false });
  if (content || !end) response.writeHead(status, { ...(content && { "content-type": content.type }), ...headers });
  if (Array.isArray(content?.pieces) && !splitBytes && !gapMs && !end) {
    for (const piece of content.pieces) response.write(piece);
    response.end();
    return;
  }

  if (content) response.flushHeaders();
  const closed = new Promise((resolve) => response.once("close", resolve));
  for await (const whole of content?.pieces ?? []) {
    for (const piece of split(whole, splitBytes)) {
      if (response.destroyed) return;
      await Promise.race([new Promise((resolve) => response.write(piece, resolve)), closed]);
      await (gapMs ? delay(gapMs, undefined, { ref: false }) : turn());
    }
  }
  if (end === "reset") response.destroy();
  else if (end !== "hang") response.end();
}
