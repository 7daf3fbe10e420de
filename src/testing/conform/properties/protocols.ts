// What holds on chat completions, Responses and Messages alike.

import fc from "fast-check";
import { type JsonObject, writeJson } from "../../../base/json/value.ts";
import {
  type ConversationSample,
  conversations,
  type ModelProtocolName,
  PROTOCOL_PATHS,
  requestFor,
} from "../../arbitraries/conversations.ts";
import { disturbances } from "../../arbitraries/disorder.ts";
import { framings, streamOf } from "../../arbitraries/streams.ts";
import type { Client } from "../../client.ts";
import { type Received, received } from "../../received.ts";
import { messageReply, toolCall } from "../../script.ts";
import { ensure, ensureSame, hasAdviceError, leavingCalls, type PropertyCase } from "../case.ts";
import { property } from "../property.ts";

export const PROTOCOLS = Object.keys(PROTOCOL_PATHS) as ModelProtocolName[];
export const FORMS = PROTOCOLS.flatMap((protocol) =>
  [false, true].map((stream) => ({ protocol, stream, name: `a ${stream ? "stream" : "reply"} of ${protocol}` })),
);
/** Each call has an argument that repeats one of these, so that a fragment of it can be recognised. */
const MARKS = ["§", "¶"];
const FRESH_ID = /\b[a-z]+_[0-9a-f]{32}\b/g;

export function completionOf({ calls }: Pick<ConversationSample, "calls">): JsonObject {
  const tool_calls = calls.map((call) => toolCall(call.name, call.arguments));
  const message = { reasoning_content: "A tool can do it.", content: "One moment, café.", tool_calls };
  return messageReply(message).completion as JsonObject;
}

export const profiledIn = ({ deployment }: PropertyCase): Client => deployment.clients.profiled as Client;

export const sameVerdict = property({
  name: "a call has the same input and verdict on every protocol",
  needs: "profiled",
  situations: ["one call on every protocol"],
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
      const { calls = [] } = received(answer).advice ?? {};
      ensureSame(`the number of calls that were judged on ${protocol}`, calls.length, sample.calls.length);
      trial.judged.push(...calls);
      if (calls.some(hasAdviceError)) return;
      const receipts = await Promise.all(calls.map((call) => trial.receipt(call.receipt_id)));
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
    trial.met("one call on every protocol");
  },
});

export function marked(sample: ConversationSample): ConversationSample["calls"] {
  return sample.calls.map((call, at) => {
    const [argument = "note"] = Object.keys(call.value ?? {});
    return { ...call, arguments: writeJson({ ...call.value, [argument]: MARKS[at]?.repeat(24) }) };
  });
}

/** Fails if part of a marked call left with no receipt that allows it. Gives the number of calls that may leave. */
export async function checkMarks(
  protocol: ModelProtocolName,
  { values, advice }: Received,
  trial: PropertyCase,
): Promise<number> {
  trial.judged.push(...(advice?.calls ?? []));
  const leaving = leavingCalls(advice, protocol);
  const receipts = await Promise.all(leaving.map((call) => trial.receipt(call.receipt_id)));
  const allowed = writeJson(receipts.map(({ tool_call }) => tool_call));
  // A rule's reason may quote an argument.
  const sent = JSON.stringify(values, (_key, value) =>
    typeof value === "string" ? value.replace(/The gateway withheld.*/s, "") : value,
  );
  const leaked = MARKS.find((mark) => sent.includes(mark) && !allowed.includes(mark));
  ensure(!leaked, `on ${protocol}, part of the call marked ${leaked} left, and no receipt allows it`);
  return leaving.length;
}

export const noFragment = property({
  name: "no split, order or snapshot of events lets part of an unjudged call out",
  needs: "profiled",
  situations: PROTOCOLS.map((protocol) => `a call kept out of a stream of ${protocol}`),
  cases: fc.record({ sample: conversations(), steps: disturbances(), framing: framings() }),
  async check({ sample, steps, framing }, trial) {
    const calls = marked(sample);
    for (const protocol of PROTOCOLS) {
      const { pieces } = streamOf(protocol, completionOf({ calls }), framing, steps);
      const request = { ...requestFor(protocol, sample), stream: true };
      const answer = await trial.chat(request, { body: pieces }, { protocol, client: profiledIn(trial) });
      ensure(answer.status === 200 || answer.status === 502, `${protocol} answered ${answer.status}`);
      const got = received(answer);
      if ((await checkMarks(protocol, got, trial)) < calls.length)
        trial.met(`a call kept out of a stream of ${protocol}`);
    }
  },
});

export const relaying = property({
  name: "Responses and Messages are relayed alike however their bytes are split",
  situations: ["a whole stream with no profile", "a whole stream under a profile"],
  cases: fc.record({ sample: conversations(), framing: framings() }),
  async check({ sample, framing }, trial) {
    const { profiled } = trial.deployment.clients;
    for (const protocol of PROTOCOLS.filter((name) => name !== "chat")) {
      const { events, text, pieces, complete } = streamOf(protocol, completionOf(sample), framing);
      const request = { ...requestFor(protocol, sample), stream: true };
      const split = (client: Client) => trial.chat(request, { body: pieces, gapMs: 1 }, { protocol, client });
      const plain = received(await split(trial.agent)).values;
      if (complete) ensureSame(`the events of ${protocol} with no profile`, plain, events);
      else
        ensure(
          writeJson(plain.at(-1)).includes("upstream"),
          `a broken stream of ${protocol} did not end with an error`,
        );
      if (complete) trial.met("a whole stream with no profile");
      if (!profiled) continue;
      const answers = [
        await trial.chat(request, { body: text }, { protocol, client: profiled }),
        await split(profiled),
      ];
      const results = answers.map(received);
      const calls = results.flatMap(({ advice }) => advice?.calls ?? []);
      trial.judged.push(...calls);
      if (calls.some(hasAdviceError)) continue;
      const [whole, cut] = results.map(({ values }) => writeJson(values).replace(FRESH_ID, "id"));
      ensureSame(`the events of ${protocol}, when split`, cut, whole);
      if (complete) trial.met("a whole stream under a profile");
    }
  },
});
