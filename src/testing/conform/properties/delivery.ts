// What reaches a client, on chat completions, Responses and Messages: text at once, and no withheld call.

import fc from "fast-check";
import { type JsonObject, writeJson } from "../../../base/json/value.ts";
import { conversations, PROTOCOL_PATHS, requestFor } from "../../arbitraries/conversations.ts";
import type { Client } from "../../client.ts";
import { DIALECTS, type ModelDialect } from "../../dialects.ts";
import { hasCall, received } from "../../received.ts";
import { textReply } from "../../script.ts";
import { property } from "../property.ts";
import { ensure, ensureSame } from "../trial.ts";
import { checkMarks, completionOf, marked, PROTOCOLS, profiledIn } from "./protocols.ts";

const FORMS = PROTOCOLS.flatMap((protocol) =>
  [false, true].map((stream) => ({ protocol, stream, name: `a ${stream ? "stream" : "reply"} of ${protocol}` })),
);

export const staysWithheld = property({
  name: "a withheld call is in no reply, on any protocol",
  needs: "profiled",
  situations: FORMS.map(({ name }) => `a withheld call in ${name}`),
  cases: conversations(),
  async check(sample, trial) {
    const completion = completionOf({ calls: marked(sample) });
    for (const { protocol, stream, name } of FORMS) {
      const request = { ...requestFor(protocol, sample), stream };
      const answer = await trial.chat(request, { completion }, { protocol, client: profiledIn(trial) });
      ensureSame(`the status of ${name}`, answer.status, 200);
      const { values, advice } = received(answer);
      ensure(advice?.calls.length, `${name} tells of no verdict`);
      const leaving = await checkMarks(protocol, { values, advice }, trial);
      ensureSame(`whether ${name} has a call`, hasCall(values), leaving > 0);
      if (leaving < advice.calls.length) trial.met(`a withheld call in ${name}`);
    }
  },
});

/** In the first event with text. */
const OPENING = "Meanwhile";

export const liveText = property({
  name: "a stream's text arrives while the model is still writing",
  situations: ["a stream with no profile", "a stream under a profile"],
  // A failure costs a long wait, and every case is small.
  cases: fc.noShrink(fc.record({ sample: conversations(), words: fc.integer({ min: 20, max: 60 }) })),
  async check({ sample, words }, trial) {
    const { cast, streamPatienceMs } = trial.deployment;
    const completion = textReply(OPENING + " and so on".repeat(words)).completion as JsonObject;
    const clients: [string, Client | undefined][] = [
      ["with no profile", trial.agent],
      ["under a profile", cast.profiled],
    ];
    for (const [how, client] of clients) {
      if (!client) continue;
      for (const protocol of PROTOCOLS) {
        const dialect = DIALECTS.get(PROTOCOL_PATHS[protocol]) as ModelDialect;
        const request = { ...requestFor(protocol, sample), stream: true };
        const events = dialect.events(dialect.whole(completion, request), request);
        const pause = events.findLastIndex((event) => /"(delta|text_delta)".*\bon\b/.test(writeJson(event)));
        let seen = false;
        let wasLive = false;
        let resume = (): void => {};
        // The model keeps back its last words until the client has its first.
        const body = {
          async *[Symbol.asyncIterator]() {
            yield events.slice(0, pause).map(dialect.write).join("");
            if (!seen) {
              await new Promise<void>((resolve) => {
                resume = resolve;
                setTimeout(resolve, streamPatienceMs).unref();
              });
            }
            wasLive = seen;
            yield events.slice(pause).map(dialect.write).join("");
          },
        };
        const onText = (text: string): void => {
          seen ||= text.includes(OPENING);
          if (seen) resume();
        };
        const { status } = await trial.chat(request, { body }, { protocol, client, onText });
        ensureSame(`the status of a stream of ${protocol}`, status, 200);
        const waited = `no text came in the ${streamPatienceMs / 1000} s that the model paused`;
        ensure(wasLive, `on ${protocol} ${how}, ${waited}. Something on the way buffers streams.`);
      }
      trial.met(`a stream ${how}`);
    }
  },
});
