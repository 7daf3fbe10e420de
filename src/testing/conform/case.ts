// One case of one property: its requests, kept so that a failure can show them.

import { randomUUID } from "node:crypto";
import type { ChatCompletion } from "openai/resources";
import { CountersignError, messageOf } from "../../base/errors.ts";
import { sameJson } from "../../base/json/canonical.ts";
import { readJson } from "../../base/json/read.ts";
import { isObject, type JsonObject, writeJson } from "../../base/json/value.ts";
import type { Advice } from "../../pipeline/advice.ts";
import { failedRuling, type Ruling } from "../../policy/ruling.ts";
import type { Receipt } from "../../receipts/receipt.ts";
import { type ModelProtocolName, PROTOCOL_PATHS } from "../arbitraries/conversations.ts";
import type { ExchangeSample } from "../arbitraries/replies.ts";
import type { Answered, Client, SendOptions } from "../client.ts";
import type { ScriptedReply } from "../script.ts";
import type { Deployment, Stub } from "./deployment.ts";
import { type Expected, expectedCalls } from "./oracle.ts";
import { throwIfLimited, withRetries } from "./retry.ts";

export interface CaseStep {
  /** The method and the path. */
  route: string;
  request: string | undefined;
  /** What the scripted model was to answer. */
  model?: string;
  status: number;
  reply: string;
}

type Sending = Omit<SendOptions, "signal">;
type Judged = Pick<Receipt, "verdict" | "reasons">;

export interface ChatOptions extends Sending {
  client?: Client;
  /** Default: chat completions. */
  protocol?: ModelProtocolName;
  /** Other requests of this case are in flight, so it needs a stub of its own. */
  alongside?: boolean;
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

export const hasAdviceError = ({ reasons }: Judged): boolean => reasons.some(({ code }) => code === "advice_error");

export function ensure(condition: unknown, otherwise: string): asserts condition {
  if (!condition) throw new Error(otherwise);
}

export function ensureSame(what: string, got: unknown, expected: unknown): void {
  if (sameJson(got ?? null, expected ?? null)) return;
  throw new Error(`${what}: expected ${writeJson(expected ?? null)}, got ${writeJson(got ?? null)}`);
}

/** The calls that a reply says it carries. In a mode that stops calls, each must be ACT or a released hold. */
export function leavingCalls(advice: Advice | undefined, where: string): Advice["calls"] {
  const leaving = advice?.calls.filter(({ withheld }) => !withheld) ?? [];
  if (advice?.mode === "annotate" || advice?.mode === "observe") return leaving;
  const unapproved = leaving.find(({ verdict, hold_id }) => verdict !== "ACT" && hold_id === null);
  ensure(!unapproved, `${unapproved?.name} left ${where} as ${unapproved?.verdict}`);
  return leaving;
}

function scriptText({ completion, body }: ScriptedReply): string {
  if (isObject(body) && Symbol.asyncIterator in body) return "a stream that pauses before its last words";
  const pieces = Array.isArray(body) && body.map((piece) => Buffer.from(piece));
  if (!pieces) return writeJson(completion ?? body);
  return `${writeJson(Buffer.concat(pieces).toString())} in pieces of ${pieces.map(({ length }) => length)} bytes`;
}

/** Under a profile, a request that must have a call and gets none is answered with an error, which has no verdicts. */
function unforced(exchange: ExchangeSample): ExchangeSample {
  const { request } = exchange;
  return request.tool_choice === "none" ? exchange : { ...exchange, request: { ...request, tool_choice: undefined } };
}

export class PropertyCase {
  readonly deployment: Deployment;
  readonly lane: number;
  readonly agent: Client;
  readonly staff: Client;
  readonly id = randomUUID();
  readonly steps: CaseStep[] = [];
  /** What the replies said of each call. */
  readonly judged: Judged[] = [];
  readonly situations = new Set<string>();
  readonly #signal: AbortSignal | undefined;

  constructor(deployment: Deployment, lane: number, signal: AbortSignal | undefined) {
    this.deployment = deployment;
    this.lane = lane;
    this.agent = deployment.clients.own.agents[lane] as Client;
    this.staff = deployment.clients.own.staff;
    this.#signal = signal;
  }

  /** Notes that the case came to one of the property's situations, and was checked there. */
  met(situation: string): void {
    this.situations.add(situation);
  }

  /** Throws a `CountersignError` when no answer comes, which ends the run and is no counterexample. */
  async send(
    client: Client,
    route: string,
    body?: unknown,
    options: Sending & { model?: string } = {},
  ): Promise<Answered> {
    const [method = "", path = ""] = route.split(" ");
    const request = body === undefined || typeof body === "string" ? body : writeJson(body);
    const answer = await withRetries(async () => {
      const got = await this.#inTime((signal) => client.send(method, path, request, { ...options, signal })).catch(
        (error: Error) => {
          if (error instanceof SyntaxError) throw new Error(`${route} answered with malformed JSON`);
          throw new CountersignError(
            "gateway_unreachable",
            `${route} got no answer: ${messageOf(error.cause ?? error)}`,
          );
        },
      );
      return throwIfLimited(got);
    });
    this.steps.push({ route, request, model: options.model, status: answer.status, reply: answer.text });
    return answer;
  }

  async chat(request: JsonObject, reply: ScriptedReply, options: ChatOptions = {}): Promise<Answered & Stub> {
    const { client = this.agent, protocol = "chat", alongside, print = writeJson, ...sending } = options;
    const user = alongside ? randomUUID() : this.id;
    const stub = this.deployment.stub(user, reply);
    const text = print({ ...request, model: this.deployment.modelName, user });
    const route = `POST ${PROTOCOL_PATHS[protocol]}`;
    const answer = await this.send(client, route, text, { ...sending, model: scriptText(reply) }).finally(() =>
      this.deployment.forget(user),
    );
    return { ...answer, ...stub };
  }

  /** Read exactly, since the rules were given long integers as they were written. */
  async receipt(id: string): Promise<Receipt> {
    const { status, text } = await this.send(this.staff, `GET /v1/receipts/${id}`);
    ensureSame("the status of a call's receipt", status, 200);
    return readJson(text).value as Receipt;
  }

  /** A receipt, and what its rules answer when they are run here. */
  async rulingOn(id: string): Promise<{ receipt: Receipt; ruling: Ruling }> {
    const receipt = await this.receipt(id);
    const ruling = receipt.input ? await this.deployment.ruling(receipt) : failedRuling("no rule ran");
    ensure(ruling, `the export lacks the bundle ${receipt.bundle_digest}`);
    return { receipt, ruling };
  }

  /** Sends a valid request, whose reply must speak of every proposed call. */
  async advised(given: ExchangeSample, options?: ChatOptions): Promise<Advised> {
    const profiled = options?.client !== undefined && options.client === this.deployment.clients.reference;
    const exchange = profiled ? unforced(given) : given;
    const request = profiled ? { ...exchange.request, tool_advice: undefined } : exchange.request;
    const answer = await this.chat(request, exchange.reply, options);
    ensureSame("the status of a valid request", answer.status, 200);
    const advice: Advice | undefined = answer.body?.memory_context?.tool_advice;
    ensure(advice, "the reply has no memory_context.tool_advice");
    const expected = expectedCalls(exchange, profiled);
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
