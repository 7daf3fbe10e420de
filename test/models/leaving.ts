// What must be true of a call that leaves under the fixture `votes`, from nothing but what its voters were shown and
// told. Steps overlap, so a vote counts from its own step on, and a revocation or denial from the step after.

import { KEYS, missing } from "./holds.ts";

function termsOf({ name, arguments: text }) {
  if (name === "trade") return [{ quorum: 2 }];
  return name === "pay" && JSON.parse(text).amount > 100 ? [{ quorum: 2, group: "finance" }] : [{ quorum: 1 }];
}

export class Witness {
  step = 0;
  /** By id: the call as voters read it, its session, the hold that it was edited from, and each vote. */
  holds = {};
  #left = new Set();
  #ended = new Map();

  end(what) {
    if (!this.#ended.has(what)) this.#ended.set(what, this.step);
  }

  #hasEnded = (what) => this.#ended.get(what) < this.step;

  saw(id, { name, arguments: text }, session, from = undefined) {
    this.holds[id] ??= { id, name, arguments: text, session, from, votes: [] };
  }

  voted(id, key, reuse) {
    const { votes } = this.holds[id];
    const isOwn = (vote) => KEYS[vote.key].principal === KEYS[key].principal;
    for (const vote of votes.filter(isOwn)) if (vote.step < this.step) this.end(vote);
    votes.push({ key, reuse, step: this.step });
  }

  revokedStanding(id) {
    for (const vote of this.holds[id].votes) if (vote.step < this.step) vote.reuseEnds ??= this.step;
  }

  #meets(hold, terms, counts = () => true) {
    const votes = hold.votes.filter((vote) => !this.#hasEnded(vote) && !this.#hasEnded(vote.key) && counts(vote));
    // One person may have voted with two keys in one step, and either may have come last.
    const people = (some) => [...new Map(some.map(({ key }) => [KEYS[key].principal, KEYS[key]])).values()];
    return !this.#hasEnded(hold.id) && [votes, votes.toReversed()].some((some) => missing(terms, people(some)) === 0);
  }

  #covers(source, hold) {
    const [approved, later] = [source, hold].map((each) => JSON.parse(each.arguments));
    const alike = source.name === hold.name && source.session === hold.session && approved.to === later.to;
    const newReason = hold.name === "wire" && later.amount > 100 && approved.amount <= 100;
    const stands = (vote) => vote.reuse && !(vote.reuseEnds < this.step);
    const live = this.#meets(source, termsOf(source), stands);
    return alike && hold.session !== undefined && !newReason && live;
  }

  /** Why the call was allowed to leave. Throws if it was not. */
  left(id, call) {
    const hold = this.holds[id];
    const chain = [];
    for (let each = hold; each; each = this.holds[each.from]) chain.push(each);
    const fail = (why) => {
      throw new Error(`${call.arguments} left ${why}: ${JSON.stringify(chain)}`);
    };
    if (call.name !== hold?.name || call.arguments !== hold.arguments) fail("in a text that nobody was shown");
    if (JSON.parse(call.arguments).amount > 1000) fail("though the rules block it");
    if (this.#left.has(chain.at(-1).id)) fail("twice");
    this.#left.add(chain.at(-1).id);
    if (chain.every((each) => this.#meets(hold, termsOf(each)))) return hold.from ? "edit" : "votes";
    if (Object.values(this.holds).some((source) => source !== hold && this.#covers(source, hold))) return "reuse";
    return fail("with no quorum and no standing approval");
  }
}
