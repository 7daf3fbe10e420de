// Replays a protocol's recorded exchanges through a running gateway: with no profile, an allowing one and a blocking one.

import { join } from "node:path";
import { createParser } from "eventsource-parser";
import { sameJson } from "../src/base/json/canonical.ts";
import { readJson } from "../src/base/json/read.ts";
import { type JsonObject, writeJson } from "../src/base/json/value.ts";
import { type Answered, type Client, type Gateway, startGateway } from "../src/testing/index.ts";
import { type PartResult, readRows } from "./part.ts";

export interface Exchange<Request = JsonObject, Reply = JsonObject> {
  status: number;
  content_type: string;
  request: Request;
  response?: Reply;
  response_text?: string;
}

/** A reply as a client has it: whole, or as the data of its events. */
export type Received = { whole: JsonObject } | { events: JsonObject[] };

/** Its readers are written apart from the gateway's own, so that they can check those. */
export interface RecordedProtocol {
  title: string;
  /** In `providers/`. */
  file: string;
  path: string;
  /** Whether the gateway refuses this request by design, for every key. */
  isRefused(request: JsonObject): boolean;
  /** A reply or an event, less the fields that the gateway adds. */
  providersPart(value: JsonObject): JsonObject;
  /** Its text, reasoning and calls, in a form to compare. */
  contentOf(reply: Received): unknown;
  /** How many calls, or parts of one, any client could find. */
  callsIn(reply: Received): number;
  /** Whether a call breaks its tool's schema, which no profile allows. */
  breaksSchema?(request: JsonObject, reply: Received): boolean;
}

export const parse = (text: string): JsonObject => readJson(text).value as JsonObject;

/** `file` has one recorded exchange a line. */
export const recordingsIn = <R = Exchange>(dataFolder: string, file: string): R[] =>
  readRows(join(dataFolder, "providers", file), parse);

export function dataOf(text = ""): JsonObject[] {
  const events: JsonObject[] = [];
  createParser({ onEvent: ({ data }) => data === "[DONE]" || events.push(parse(data)) }).feed(`${text}\n\n`);
  return events;
}

/** Has the model give the recorded reply to the client's request. */
export function resend(
  { model }: Gateway,
  client: Client,
  path: string,
  { status, content_type, request, response, response_text }: Exchange<object, object>,
): Promise<Answered> {
  model.reset();
  model.reply({ status, headers: { "content-type": content_type }, body: response_text ?? writeJson(response) });
  return client.post(path, request);
}

/** Counts what held, and keeps the line numbers of what did not. */
export class Tallies {
  readonly #tallies = new Map<string, { passed: number; failed: number[] }>();

  count(line: number, what: string, ok: boolean, times = 1): void {
    const tally = this.#tallies.get(what) ?? { passed: 0, failed: [] };
    if (ok) tally.passed += times;
    else tally.failed.push(...Array(times).fill(line));
    this.#tallies.set(what, tally);
  }

  /** Each of `required` must have been counted, or recordings that never reach it would pass. */
  report(title: string, required: string[]): PartResult {
    const missing = required.filter((what) => !this.#tallies.has(what));
    const lines = [...this.#tallies].map(([what, { passed, failed }]) => {
      const where = failed.length > 0 ? `; failed on lines ${[...new Set(failed)].join(", ")}` : "";
      return `${title}: ${passed} of ${passed + failed.length} ${what}${where}`;
    });
    lines.push(...missing.map((what) => `${title}: no recording showed that ${what}`));
    return {
      lines,
      ok: missing.length === 0 && [...this.#tallies.values()].every(({ failed }) => failed.length === 0),
    };
  }
}

const receivedOf = (text: string): Received =>
  text.trimStart().startsWith("{") ? { whole: parse(text) } : { events: dataOf(text) };

const valuesOf = (reply: Received): JsonObject[] => ("whole" in reply ? [reply.whole] : reply.events);

const WHOLE = "replies came through unchanged";
const STREAMED = "streams came through unchanged";
const MAPPED = "errors were mapped as designed";
const ALLOWED = "had the same text, reasoning and calls under an allowing profile";
const BLOCKED = "replies with calls had none under a blocking profile";

export async function replayRecordings(dataFolder: string, protocol: RecordedProtocol): Promise<PartResult> {
  const recordings = recordingsIn(dataFolder, protocol.file);
  const profileOf = (verdict: string) => ({
    hosted_tools: ["*"],
    bindings: { "*": { policy_key: "recorded", verdict } },
  });
  const gateway = await startGateway({ settings: { profiles: { act: profileOf("act"), block: profileOf("block") } } });
  try {
    const keyFor = (profile: string) => gateway.admin.newKey({ principal: profile, roles: ["agent"], profile });
    const [allowing, blocking] = [await keyFor("act"), await keyFor("block")];
    const tallies = new Tallies();
    for (const [at, recording] of recordings.entries()) {
      const count = (what: string, ok: boolean): void => tallies.count(at + 1, what, ok);
      const send = (client: Client): Promise<Answered> => resend(gateway, client, protocol.path, recording);
      const plain = await send(gateway.agent);
      const [reached] = gateway.model.requests;
      if (protocol.isRefused(recording.request)) {
        count("requests were refused as designed, before the provider", plain.status === 400 && !reached);
        continue;
      }
      count("requests reached the provider unchanged", sameJson(parse(reached?.text ?? "{}"), recording.request));
      const recorded = receivedOf(recording.response_text ?? writeJson(recording.response));
      if (recording.status !== 200) {
        const said = (valuesOf(recorded)[0]?.error as JsonObject | undefined)?.message;
        const isKept = [400, 404, 413, 422, 429].includes(recording.status);
        const ok = isKept
          ? plain.status === recording.status && plain.body.error.message === said
          : plain.status === 502;
        count(MAPPED, ok);
        continue;
      }
      const relayed = valuesOf(receivedOf(plain.text)).map(protocol.providersPart);
      count("whole" in recorded ? WHOLE : STREAMED, sameJson(relayed, valuesOf(recorded)));
      const allowed = await send(allowing);
      const isSame = () => sameJson(protocol.contentOf(receivedOf(allowed.text)), protocol.contentOf(recorded));
      if (protocol.breaksSchema?.(recording.request, recorded)) {
        const isDoubted =
          allowed.text.includes('"arguments_invalid"') && protocol.callsIn(receivedOf(allowed.text)) === 0;
        count("replies with a call that breaks its own schema had it withheld", isDoubted);
      } else count(ALLOWED, allowed.status === 200 && isSame());
      if (protocol.callsIn(recorded) === 0) continue;
      const { text } = await send(blocking);
      const isWithheld = text.includes("The gateway withheld") && protocol.callsIn(receivedOf(text)) === 0;
      count(BLOCKED, isWithheld);
    }
    return tallies.report(protocol.title, [WHOLE, STREAMED, MAPPED, ALLOWED, BLOCKED]);
  } finally {
    await gateway.close();
  }
}
