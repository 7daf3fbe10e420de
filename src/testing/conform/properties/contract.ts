// What a request's form may and may not change.

import fc from "fast-check";
import { isObject } from "../../../base/json/value.ts";
import { type ExchangeSample, exchanges } from "../../arbitraries/replies.ts";
import { invalidRequests } from "../../arbitraries/requests.ts";
import { textReply } from "../../script.ts";
import { type Advised, ensure, ensureSame, hasAdviceError } from "../case.ts";
import { property } from "../property.ts";

export const badContract = property({
  name: "a bad contract never reaches the upstream",
  situations: ["a bad request"],
  cases: invalidRequests(),
  async check({ request, fault }, trial) {
    const { status, body, arrivals } = await trial.chat(request, textReply("This request should have been refused."));
    const { refused } = trial.deployment;
    ensure(arrivals === 0, `a request with ${fault} reached the upstream`);
    ensure(!refused.arrived, "an earlier request reached the upstream after its 422");
    refused.users.add(trial.id);
    ensureSame(`the answer to a request with ${fault}`, [status, body?.error?.code], [422, "invalid_request"]);
    ensure(body.error.details.length > 0, "the 422 lists no fault");
    trial.met("a bad request");
  },
});

/** The same value, with the keys of every object turned `turn` places and then reversed. */
function respelled(value: unknown, turn: number, space: string): string {
  const reordered = (_key: string, member: unknown): unknown => {
    if (!isObject(member)) return member;
    const entries = Object.entries(member);
    return Object.fromEntries([...entries.splice(turn % (entries.length || 1)), ...entries].reverse());
  };
  return JSON.stringify(value, reordered, space);
}

/** Argument text with a flaw is left alone, since parsing it would mend it. */
function respelledReply(
  { reply, choices }: ExchangeSample,
  print: (value: unknown) => string,
): ExchangeSample["reply"] {
  const sound = new Set(choices.flatMap(({ calls }) => calls.flatMap((call) => (call.flaw ? [] : call.arguments))));
  const revive = (key: string, value: unknown): unknown =>
    key === "arguments" && sound.has(value as string) ? print(JSON.parse(value as string)) : value;
  return JSON.parse(print(reply), revive);
}

const verdictsOf = ({ advice }: Advised): unknown => advice.calls.map(({ verdict, withheld }) => [verdict, withheld]);
const rulesFailed = ({ advice }: Advised): boolean => advice.calls.some(hasAdviceError);

export const spelling = property({
  name: "key order and spacing change no verdict",
  situations: ["a call in two spellings"],
  cases: fc.tuple(exchanges(), fc.nat(5), fc.constantFrom("", " ", "\t", "\r\n ")),
  async check([exchange, turn, space], trial) {
    const print = (value: unknown): string => respelled(value, turn, space);
    const first = await trial.advised(exchange);
    const second = await trial.advised({ ...exchange, reply: respelledReply(exchange, print) }, { print });
    if ([first, second].some(rulesFailed)) return;
    if (first.calls.length > 0) trial.met("a call in two spellings");
    if (String(verdictsOf(first)) === String(verdictsOf(second))) return;
    // Rules may read the clock, and may have been replaced in between.
    ensureSame("the verdicts of the respelled request", verdictsOf(second), verdictsOf(await trial.advised(exchange)));
  },
});

export const replay = property({
  name: "a replay is identical",
  situations: ["a repeated request"],
  cases: exchanges(),
  async check(exchange, trial) {
    const options = { headers: { "idempotency-key": trial.id } };
    const first = await trial.advised(exchange, options);
    const again = await trial.chat(exchange.request, textReply("A second completion."), options);
    ensure(again.arrivals === 0, "the replay reached the upstream");
    ensureSame("the replay", [again.status, again.text], [200, first.text]);
    ensureSame("X-Idempotent-Replay", again.headers.get("x-idempotent-replay"), "true");
    const changed = await trial.chat({ ...exchange.request, temperature: 0 }, exchange.reply, options);
    ensureSame("the answer to the same key with another body", [changed.status, changed.arrivals], [422, 0]);
    trial.met("a repeated request");
  },
});
