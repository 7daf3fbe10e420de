// `countersign subscribe`

import { setTimeout as sleep } from "node:timers/promises";
import type { GatewayClient } from "../../api/client.ts";
import { CountersignError } from "../../base/errors.ts";
import { visible } from "../../base/text.ts";
import type { Push } from "../../memory/subscribe/shapes.ts";
import { printJson } from "../output.ts";
import { connect, type RemoteOptions } from "../remote.ts";
import { whileWatched } from "../signals.ts";

interface Options extends RemoteOptions {
  entity?: string;
  agent?: string;
  collection?: string;
  kind?: string[];
  threshold: number;
  within?: number;
}

const PIECE = 8000;
const RETRY_MS = 200;

/** The end of a feed ends a word, so what follows the last space waits for the rest of it. */
async function* wholeWords(chunks: AsyncIterable<string>): AsyncIterable<string> {
  let rest = "";
  for await (const chunk of chunks) {
    rest += chunk;
    for (;;) {
      const end = /^[\s\S]*[\s。！？]/.exec(rest.slice(0, PIECE))?.[0].length ?? (rest.length > PIECE ? PIECE : 0);
      if (end === 0) break;
      yield rest.slice(0, end);
      rest = rest.slice(end);
    }
  }
  if (rest !== "") yield rest;
}

async function feed(client: GatewayClient, path: string, text: string): Promise<void> {
  try {
    await client.post(`${path}/feed`, { text });
  } catch (error) {
    if (!(error instanceof CountersignError && error.code === "rate_limited")) throw error;
    await sleep(RETRY_MS);
    await feed(client, path, text);
  }
}

async function feedInput(client: GatewayClient, id: number): Promise<void> {
  const path = `/v1/subscribe/${id}`;
  if (process.stdin.isTTY) console.error("Type text, and the memories that match it are printed. Ctrl-D ends.");
  for await (const text of wholeWords(process.stdin.setEncoding("utf8"))) await feed(client, path, text);
  await client.send("DELETE", path);
}

function lineOf({ score, memory: { memory_id, entity_id, content } }: Push, { entity }: Options): string {
  const owner = entity === undefined ? [entity_id ?? "-"] : [];
  return visible([score.toFixed(2), memory_id, ...owner, content].join("  "));
}

export async function subscribe(options: Options): Promise<void> {
  const client = await connect(options);
  const stop = whileWatched();
  const body = {
    entity_id: options.entity,
    agent_id: options.agent,
    collection_id: options.collection,
    kind_filter: options.kind,
    confidence_threshold: options.threshold,
    time_scope_us: options.within && options.within * 1e6,
  };
  try {
    for await (const { data } of client.events("/v1/subscribe", { body, signal: stop.signal })) {
      const event = data as Push | { subscription_id: number } | undefined;
      if (!event) continue;
      if (!("memory" in event)) {
        // The pause lets a stream that has ended say why.
        feedInput(client, event.subscription_id).catch((error) => sleep(RETRY_MS).then(() => stop.abort(error)));
      } else if (options.json) printJson(event);
      else console.log(lineOf(event, options));
    }
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    if (stop.signal.reason instanceof CountersignError) throw stop.signal.reason;
  } finally {
    process.stdin.destroy();
  }
}
