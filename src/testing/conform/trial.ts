// One case of one property: its requests, kept so that a failure can show them.

import { randomUUID } from "node:crypto";
import type { ChatCompletion } from "openai/resources";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import type { Advice } from "../../pipeline/advice.ts";
import { type ModelProtocolName, PROTOCOL_PATHS } from "../arbitraries/conversations.ts";
import type { ExchangeSample } from "../arbitraries/replies.ts";
import type { Answered, Client } from "../client.ts";
import type { ScriptedReply } from "../script.ts";
import type { Cue, Deployment } from "./deployment.ts";
import { type Expected, expectedCalls } from "./oracle.ts";
import { admitted, patiently } from "./retry.ts";

export interface TrialRequest {
  /** The method and the path. */
  route: string;
  request: string | undefined;
  /** What the scripted model was to answer. */
  model?: string;
  status: number;
  reply: string;
}

export interface ChatOptions {
  client?: Client;
  /** Default: chat completions. */
  protocol?: ModelProtocolName;
  headers?: Record<string, string>;
  /** Default: compact JSON. */
  print?(request: JsonObject): string;
}

export interface Advised extends Answered {
  completion: ChatCompletion;
  advice: Advice;
  /** Each proposed call, beside what the reply says of it. */
  calls: { expected: Expected; told: Advice["calls"][number] }[];
}

const PATIENCE_MS = 240_000;

export const hasAdviceError = ({ reasons }: Advice["calls"][number]): boolean =>
  reasons.some(({ code }) => code === "advice_error");

export function ensure(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

export function ensureSame(what: string, got: unknown, expected: unknown): void {
  if (sameJson(got ?? null, expected ?? null)) return;
  throw new Error(`${what}: expected ${writeJson(expected ?? null)}, got ${writeJson(got ?? null)}`);
}

function scriptText({ completion, body }: ScriptedReply): string {
  const pieces = Array.isArray(body) && body.map((piece) => Buffer.from(piece));
  if (!pieces) return writeJson(completion ?? body);
  return `${writeJson(Buffer.concat(pieces).toString())} in pieces of ${pieces.map(({ length }) => length)} bytes`;
}

export class PropertyCase {
  readonly deployment: Deployment;
  readonly lane: number;
  readonly agent: Client;
  readonly staff: Client;
  readonly id = randomUUID();
  readonly steps: TrialRequest[] = [];
  /** What the replies said of each call. */
  readonly judged: Advice["calls"] = [];
  readonly #signal: AbortSignal | undefined;

  constructor(deployment: Deployment, lane: number, signal: AbortSignal | undefined) {
    this.deployment = deployment;
    this.lane = lane;
    this.agent = deployment.cast.own.agents[lane] as Client;
    this.staff = deployment.cast.own.staff;
    this.#signal = signal;
  }

  /** Throws a `CountersignError` when no answer comes, which ends the run and is no counterexample. */
  async send(client: Client, route: string, body?: unknown, headers?: Record<string, string>): Promise<Answered> {
    const [method = "", path = ""] = route.split(" ");
    const request = body === undefined || typeof body === "string" ? body : writeJson(body);
    const answer = await patiently(async () => {
      const got = await this.#inTime((signal) => client.send(method, path, request, { headers, signal })).catch(
        (error: Error) => {
          if (error instanceof SyntaxError) throw new Error(`${route} answered with malformed JSON`);
          throw new CountersignError(
            "gateway_unreachable",
            `${route} got no answer: ${messageOf(error.cause ?? error)}`,
          );
        },
      );
      return admitted(got);
    });
    this.steps.push({ route, request, status: answer.status, reply: answer.text });
    return answer;
  }

  async chat(request: JsonObject, reply: ScriptedReply, options: ChatOptions = {}): Promise<Answered & Cue> {
    const { client = this.agent, protocol = "chat", headers, print = writeJson } = options;
    const cue = this.deployment.cue(this.id, reply);
    const text = print({ ...request, model: this.deployment.modelName, user: this.id });
    const answer = await this.send(client, `POST ${PROTOCOL_PATHS[protocol]}`, text, headers).finally(() =>
      this.deployment.forget(this.id),
    );
    Object.assign(this.steps.at(-1) ?? {}, { model: scriptText(reply) });
    return { ...answer, ...cue };
  }

  /** Sends a valid request, whose reply must speak of every proposed call. */
  async advised(exchange: ExchangeSample, options?: ChatOptions): Promise<Advised> {
    const answer = await this.chat(exchange.request, exchange.reply, options);
    ensureSame("the status of a valid request", answer.status, 200);
    const advice: Advice | undefined = answer.body?.memory_context?.tool_advice;
    ensure(advice, "the reply has no memory_context.tool_advice");
    const expected = expectedCalls(exchange);
    const placeOf = (call: { choice_index: number; name: string }): unknown => [call.choice_index, call.name];
    ensureSame("the calls that have a receipt, by choice", advice.calls.map(placeOf), expected.map(placeOf));
    this.judged.push(...advice.calls);
    const calls = advice.calls.map((told, at) => ({ told, expected: expected[at] as Expected }));
    return { ...answer, completion: answer.body, advice, calls };
  }

  /** Not `AbortSignal.any`, with which the run's signal would keep something of every request. */
  #inTime(send: (signal: AbortSignal) => Promise<Answered>): Promise<Answered> {
    this.#signal?.throwIfAborted();
    const own = new AbortController();
    const abort = (): void => own.abort(new Error("it took too long"));
    const timer = setTimeout(abort, PATIENCE_MS);
    this.#signal?.addEventListener("abort", abort);
    return send(own.signal).finally(() => {
      clearTimeout(timer);
      this.#signal?.removeEventListener("abort", abort);
    });
  }
}
