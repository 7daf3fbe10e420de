// What reaches a client, on chat completions, Responses and Messages: text at once, and no withheld call.

import fc from "fast-check";
import { type JsonObject, writeJson } from "../../../base/json/value.ts";
import { conversations, PROTOCOL_PATHS, requestFor } from "../../arbitraries/conversations.ts";
import type { Client } from "../../client.ts";
import { DIALECTS, type ModelDialect } from "../../dialects.ts";
import { hasCall, received } from "../../received.ts";
import { textReply } from "../../script.ts";
import { ensure, ensureSame } from "../case.ts";
import { property } from "../property.ts";
import { checkMarks, completionOf, FORMS, marked, PROTOCOLS, profiledIn } from "./protocols.ts";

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

/** The last word before the pause. Were it the first, a proxy that sends a buffer once it is full would pass. */
const AWAITED = "Meanwhile";

export const liveText = property({
  name: "a stream's text arrives while the model is still writing",
  situations: ["a stream with no profile", "a stream under a profile"],
  // A failure costs a long wait, and every case is small.
  cases: fc.noShrink(fc.record({ sample: conversations(), words: fc.integer({ min: 0, max: 60 }) })),
  async check({ sample, words }, trial) {
    const { clients, streamPatienceMs } = trial.deployment;
    const completion = textReply(`${"And so on. ".repeat(words)}${AWAITED} it ends.`).completion as JsonObject;
    const keys: [string, Client | undefined][] = [
      ["with no profile", trial.agent],
      ["under a profile", clients.profiled],
    ];
    for (const [how, client] of keys) {
      if (!client) continue;
      for (const protocol of PROTOCOLS) {
        const dialect = DIALECTS.get(PROTOCOL_PATHS[protocol]) as ModelDialect;
        const request = { ...requestFor(protocol, sample), stream: true };
        const events = dialect.events(dialect.whole(completion, request), request);
        const pause = events.findIndex((event) => writeJson(event).includes(AWAITED)) + 1;
        let seen = false;
        let wasLive = false;
        let resume = (): void => {};
        // The model keeps back its last words until the client has all the others.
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
          seen ||= text.includes(AWAITED);
          if (seen) resume();
        };
        const { status } = await trial.chat(request, { body }, { protocol, client, onText });
        ensureSame(`the status of a stream of ${protocol}`, status, 200);
        const waited = `the text so far did not come in the ${streamPatienceMs / 1000} s that the model paused`;
        ensure(wasLive, `on ${protocol} ${how}, ${waited}. Something on the way buffers streams.`);
      }
      trial.met(`a stream ${how}`);
    }
  },
});
