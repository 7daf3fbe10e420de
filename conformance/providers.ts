// Replays recorded provider exchanges through a running gateway: plain, with advice, and under a profile.

import type { ChatCompletion, ChatCompletionChunk } from "openai/resources";
import { sameJson } from "../src/base/json/canonical.ts";
import type { JsonObject } from "../src/base/json/value.ts";
import { type Answered, type Client, type Gateway, startGateway } from "../src/testing/index.ts";
import type { PartResult } from "./part.ts";
import { dataOf, type Exchange, parse, recordingsIn, resend, Tallies } from "./recorded.ts";

type Recording = Exchange<
  JsonObject & {
    tools?: { type?: string; function: { name: string; parameters?: { properties?: JsonObject } } }[];
  },
  Partial<ChatCompletion> & { error?: { message: string } }
>;

type Event = Partial<ChatCompletionChunk> & { error?: { message: string; code: string } };
type Call = [name: string | undefined, args: string];

const CHAT = "/v1/chat/completions";
const HELD = "non-streaming calls got a receipt and were held";
const STREAMS_HELD = "streams had their calls held";
const MAPPED = "errors and replies that are no completion were mapped as designed";
const POLICY = "recorded";
/** Advice needs a binding and a binding needs a target, which a tool with no parameters lacks. */
const SPARE_TOOL = { function: { name: "spare_tool", parameters: { properties: { target: {} } } } };

const providersPart = ({ memory_context, grounding, model_resolution, ...rest }: JsonObject): JsonObject => rest;

export const eventsOf = (text?: string): Event[] => dataOf(text);

/** Written apart from the gateway's own assembly, so that it can check it. */
function streamedCalls(text?: string): Call[] {
  const calls = new Map<string, Call>();
  for (const { index, delta } of eventsOf(text).flatMap(({ choices }) => choices ?? [])) {
    for (const fragment of delta?.tool_calls ?? []) {
      const place = `${index} ${fragment.index}`;
      const [name, args] = calls.get(place) ?? [fragment.function?.name, ""];
      calls.set(place, [name, args + (fragment.function?.arguments ?? "")]);
    }
  }
  return [...calls.values()].map(([name, args]) => [name, args.trim() ? args : "{}"]);
}

function callsIn({ choices = [] }: Partial<ChatCompletion>): Call[] {
  const functions = choices.flatMap(({ message }) => [
    ...(message.tool_calls ?? []).map((call) => ("function" in call ? call.function : undefined)),
    ...(message.function_call?.name ? [message.function_call] : []),
  ]);
  return functions.map((given) => [given?.name, given?.arguments?.trim() ? given.arguments : "{}"]);
}

function relayedWhole(recorded: string, { status, text }: Answered): boolean {
  const [sent, got] = [eventsOf(recorded), eventsOf(text)];
  const failure = sent.findIndex(({ error }) => error);
  const chunks = failure === -1 ? sent : sent.slice(0, failure);
  if (status !== 200 || !sameJson(chunks, got.slice(0, chunks.length).map(providersPart))) return false;
  const [added, ...more] = got.slice(chunks.length);
  if (more.length > 0) return false;
  if (failure !== -1) {
    return added?.error?.code === "upstream_failed" && added.error.message.includes(`${sent[failure]?.error?.message}`);
  }
  // With no finish chunk, one empty chunk is added to carry the gateway's fields.
  return text.endsWith("data: [DONE]\n\n") && (!added || sameJson(added.choices?.[0]?.delta, {}));
}

function plainCheck({ status, request, response, response_text = "" }: Recording, got: Answered): [string, boolean] {
  if (status === 200 && request.stream) return ["streams came through unchanged", relayedWhole(response_text, got)];
  if (status === 200 && response?.choices) {
    return ["completions came through unchanged", sameJson(providersPart(parse(got.text)), response)];
  }
  const kept = [400, 404, 429].includes(status);
  const mapped = kept
    ? got.status === status && got.body.error.message === response?.error?.message
    : got.status === 502;
  return [MAPPED, mapped];
}

/** The request less what the contract refuses by design: tools that are not functions, and `tool_choice: "any"`. */
export function governable({ tools = [], tool_choice, ...request }: Recording["request"]): Recording["request"] {
  const functions = tools.filter(({ type = "function" }) => type === "function");
  return {
    ...request,
    tools: [...functions, SPARE_TOOL],
    tool_choice: tool_choice === "any" ? "required" : tool_choice,
  };
}

function bindingsFor({ tools = [] }: Recording["request"]): JsonObject {
  const bound = tools.flatMap(({ function: { name, parameters } }) => {
    const [target_argument] = Object.keys(parameters?.properties ?? {});
    return target_argument ? [[name, { policy_key: POLICY, action_key: name, target_argument }]] : [];
  });
  return Object.fromEntries(bound);
}

class Replay {
  readonly tallies = new Tallies();
  readonly #gateway: Gateway;
  readonly #watched: Client;
  readonly #held: Client;

  constructor(gateway: Gateway, watched: Client, held: Client) {
    this.#gateway = gateway;
    this.#watched = watched;
    this.#held = held;
  }

  async run(recording: Recording, line: number): Promise<void> {
    const { agent, model } = this.#gateway;
    const count = (what: string, ok: boolean, times = 1): void => this.tallies.count(line, what, ok, times);
    const got = await this.#send(agent, recording, recording.request);
    count(
      "requests reached the provider unchanged",
      sameJson(parse(model.requests[0]?.text ?? "{}"), recording.request),
    );
    count(...plainCheck(recording, got));

    const calls = callsIn(recording.response ?? {});
    if (calls.length > 0) {
      count(HELD, await this.#advised(recording, calls), calls.length);
    }
    const streamed = recording.request.stream ? streamedCalls(recording.response_text) : [];
    if (streamed.length > 0) {
      const request = governable(recording.request);
      const [watched, held] = [
        await this.#send(this.#watched, recording, request),
        await this.#send(this.#held, recording, request),
      ];
      count("streams had their calls assembled exactly", sameJson(streamedCalls(watched.text), streamed));
      count(STREAMS_HELD, streamedCalls(held.text).length === 0 && held.text.includes('"hold_id"'));
    }
  }

  async #advised(recording: Recording, calls: Call[]): Promise<boolean> {
    const request = governable(recording.request);
    const bindings = bindingsFor(request);
    const { status, body } = await this.#send(this.#gateway.agent, recording, {
      ...request,
      tool_advice: { bindings },
    });
    if (status !== 200 || callsIn(body).length > 0) return false;
    const judged: Call[] = [];
    for (const { receipt_id } of body.memory_context.tool_advice.calls) {
      const { tool_call } = (await this.#gateway.admin.get(`/v1/receipts/${receipt_id}`)).body;
      judged.push([tool_call?.function?.name, tool_call?.function?.arguments]);
    }
    return sameJson(judged, calls);
  }

  #send(client: Client, recording: Recording, request: JsonObject): Promise<Answered> {
    return resend(this.#gateway, client, CHAT, { ...recording, request });
  }
}

export const readRecordings = (dataFolder: string): Recording[] => recordingsIn(dataFolder, "chat-completions.jsonl");

export async function providers(dataFolder: string): Promise<PartResult> {
  const recordings = readRecordings(dataFolder);
  const bindings = { "*": { policy_key: POLICY } };
  const profiles = { annotate: { mode: "annotate", bindings }, hold: { mode: "hold", bindings } };
  const gateway = await startGateway({ settings: { profiles } });
  try {
    const keyFor = (profile: string): Promise<Client> =>
      gateway.admin.newKey({ principal: profile, roles: ["agent"], profile });
    const replay = new Replay(gateway, await keyFor("annotate"), await keyFor("hold"));
    for (const [at, recording] of recordings.entries()) await replay.run(recording, at + 1);
    return replay.tallies.report("Recorded providers", [HELD, STREAMS_HELD, MAPPED]);
  } finally {
    await gateway.close();
  }
}
