// What holds on chat completions, Responses and Messages alike.

import { createParser } from "eventsource-parser";
import fc from "fast-check";
import { readJson } from "../../../base/json/read.ts";
import { type JsonObject, writeJson } from "../../../base/json/value.ts";
import type { Advice } from "../../../pipeline/advice.ts";
import type { Receipt } from "../../../receipts/receipt.ts";
import {
  type ConversationSample,
  conversations,
  type ModelProtocolName,
  PROTOCOL_PATHS,
  requestFor,
} from "../../arbitraries/conversations.ts";
import { disturbances } from "../../arbitraries/disorder.ts";
import { framings, streamOf } from "../../arbitraries/streams.ts";
import type { Answered, Client } from "../../client.ts";
import { messageReply, toolCall } from "../../script.ts";
import { property } from "../property.ts";
import { ensure, ensureSame, hasAdviceError, type PropertyCase } from "../trial.ts";

const PROTOCOLS = Object.keys(PROTOCOL_PATHS) as ModelProtocolName[];
/** Each call's arguments are a run of one of these, so that any fragment of them can be told. */
const MARKS = ["§", "¶"];
const FRESH_ID = /\b[a-z]+_[0-9a-f]{32}\b/g;

function completionOf({ calls }: Pick<ConversationSample, "calls">): JsonObject {
  const tool_calls = calls.map((call) => toolCall(call.name, call.arguments));
  const message = { reasoning_content: "A tool can do it.", content: "One moment, café.", tool_calls };
  return messageReply(message).completion as JsonObject;
}

/** A reply or its events, and apart from them the verdicts, wherever the protocol puts those. */
function read({ text, body }: Answered): { values: unknown[]; advice: Advice | undefined } {
  const texts = body === undefined ? [] : [text];
  if (body === undefined) createParser({ onEvent: ({ data }) => data === "[DONE]" || texts.push(data) }).feed(text);
  let advice: Advice | undefined;
  const takeAdvice = (key: string, value: unknown): unknown => {
    if (key === "tool_advice") advice = value as Advice;
    return ["tool_advice", "model_resolution", "memory_context", "grounding"].includes(key) ? undefined : value;
  };
  const values = texts.map((each) => JSON.parse(each, takeAdvice));
  return { values, advice };
}

async function receiptOf(trial: PropertyCase, { receipt_id }: Advice["calls"][number]): Promise<Receipt> {
  const { status, text } = await trial.send(trial.staff, `GET /v1/receipts/${receipt_id}`);
  ensureSame("the status of a call's receipt", status, 200);
  return readJson(text).value as Receipt;
}

const profiledIn = ({ deployment }: PropertyCase): Client => deployment.cast.profiled as Client;

export const sameVerdict = property({
  name: "a call has the same input and verdict on every protocol",
  needsProfile: true,
  cases: fc.record({ sample: conversations(), stream: fc.boolean() }),
  async check({ sample, stream }, trial) {
    const judged = new Map<ModelProtocolName, unknown[]>();
    for (const protocol of PROTOCOLS) {
      const request = { ...requestFor(protocol, sample), stream };
      const answer = await trial.chat(
        request,
        { completion: completionOf(sample) },
        { protocol, client: profiledIn(trial) },
      );
      const { calls = [] } = read(answer).advice ?? {};
      ensureSame(`the number of calls that were judged on ${protocol}`, calls.length, sample.calls.length);
      trial.judged.push(...calls);
      if (calls.some(hasAdviceError)) return;
      const receipts = await Promise.all(calls.map((call) => receiptOf(trial, call)));
      judged.set(
        protocol,
        receipts.map(({ verdict, withheld, reasons, input }) => {
          return {
            verdict,
            withheld,
            reasons: reasons.map(({ code }) => code),
            input: input && { ...input, time: null },
          };
        }),
      );
    }
    for (const protocol of PROTOCOLS)
      ensureSame(`on ${protocol}, the judgements`, judged.get(protocol), judged.get("chat"));
  },
});

export const noFragment = property({
  name: "no split, order or snapshot of events lets part of an unjudged call out",
  needsProfile: true,
  cases: fc.record({ sample: conversations(), steps: disturbances(), framing: framings() }),
  async check({ sample, steps, framing }, trial) {
    const calls = sample.calls.map((call, at) => {
      const [argument = "note"] = Object.keys(call.value ?? {});
      return { ...call, arguments: writeJson({ ...call.value, [argument]: MARKS[at]?.repeat(24) }) };
    });
    for (const protocol of PROTOCOLS) {
      const { pieces } = streamOf(protocol, completionOf({ calls }), framing, steps);
      const request = { ...requestFor(protocol, sample), stream: true };
      const answer = await trial.chat(request, { body: pieces }, { protocol, client: profiledIn(trial) });
      ensure(answer.status === 200 || answer.status === 502, `${protocol} answered ${answer.status}`);
      const { values, advice } = read(answer);
      trial.judged.push(...(advice?.calls ?? []));
      const leaving = advice?.calls.filter(({ withheld }) => !withheld) ?? [];
      const unapproved = leaving.find(({ verdict, hold_id }) => verdict !== "ACT" && hold_id === null);
      ensure(
        advice?.mode === "annotate" || !unapproved,
        `${unapproved?.name} left ${protocol} as ${unapproved?.verdict}`,
      );
      const receipts = await Promise.all(leaving.map((call) => receiptOf(trial, call)));
      const allowed = writeJson(receipts.map(({ tool_call }) => tool_call));
      // A rule's reason may quote an argument.
      const sent = JSON.stringify(values, (_key, value) =>
        typeof value === "string" ? value.replace(/The gateway withheld.*/s, "") : value,
      );
      const leaked = MARKS.find((mark) => sent.includes(mark) && !allowed.includes(mark));
      ensure(!leaked, `on ${protocol}, part of the call marked ${leaked} left, and no receipt allows it`);
    }
  },
});

export const relaying = property({
  name: "Responses and Messages are relayed alike however their bytes are split",
  cases: fc.record({ sample: conversations(), framing: framings() }),
  async check({ sample, framing }, trial) {
    const { profiled } = trial.deployment.cast;
    for (const protocol of PROTOCOLS.filter((name) => name !== "chat")) {
      const { events, text, pieces, complete } = streamOf(protocol, completionOf(sample), framing);
      const request = { ...requestFor(protocol, sample), stream: true };
      const split = (client: Client) => trial.chat(request, { body: pieces, gapMs: 1 }, { protocol, client });
      const plain = read(await split(trial.agent)).values;
      if (complete) ensureSame(`the events of ${protocol} with no profile`, plain, events);
      else
        ensure(
          writeJson(plain.at(-1)).includes("upstream"),
          `a broken stream of ${protocol} did not end with an error`,
        );
      if (!profiled) continue;
      const answers = [
        await trial.chat(request, { body: text }, { protocol, client: profiled }),
        await split(profiled),
      ];
      const results = answers.map(read);
      const calls = results.flatMap(({ advice }) => advice?.calls ?? []);
      trial.judged.push(...calls);
      if (calls.some(hasAdviceError)) continue;
      const [whole, cut] = results.map(({ values }) => writeJson(values).replace(FRESH_ID, "id"));
      ensureSame(`the events of ${protocol}, when split`, cut, whole);
    }
  },
});
