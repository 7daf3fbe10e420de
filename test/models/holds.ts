// docs/approvals.md as a program, sharing no code with the gateway. An action is a generator that yields between its
// atomic parts, changes the world, and returns what its caller is told.

export const END_USER = "user-123";
export const KEYS = [
  { principal: "finance-lead", groups: ["finance"] },
  { principal: "finance-lead", groups: ["legal"] },
  { principal: "counsel", groups: ["legal"] },
  { principal: "director", groups: ["finance", "legal"] },
  { principal: "clerk", groups: [] },
  { principal: END_USER, groups: ["finance"] },
];

const admits = (term, { principal, groups }) =>
  (!term.group || groups.includes(term.group)) && (principal !== END_USER || term.allow_end_user);

/** The fewest approvals still missing, found by trying each voter in each seat and in none. */
export function missing(terms, [voter, ...rest]) {
  if (!voter) return terms.reduce((sum, { quorum }) => sum + quorum, 0);
  const seats = terms.filter((term) => term.quorum > 0 && admits(term, voter));
  const taking = (seat) => terms.map((term) => (term === seat ? { ...term, quorum: term.quorum - 1 } : term));
  return Math.min(missing(terms, rest), ...seats.map((seat) => missing(taking(seat), rest)));
}

/** What the fixtures `terms` and `tightened` say of a call. */
function judge({ tightened }, { tool, asked }) {
  const stated = tightened ? (tool === "wire" ? [{ quorum: 2 }] : []) : asked;
  const usual = tool === "read" ? (stated.length > 0 ? "terms" : "reads") : "money";
  return {
    reason: tightened ? (tool === "wire" ? "terms" : "no rule") : usual,
    acts: !tightened && tool === "read" && stated.length === 0,
    blocks: tool === (tightened ? "pay" : "wipe"),
    fails: tightened && tool === "trade",
    terms: stated.length > 0 ? stated : [{ quorum: 1 }],
  };
}

const isLive = ({ status }) => status === "pending" || status === "approved";
const spelled = (terms) => String(terms.map((term) => [term.quorum, term.group, term.allow_end_user].join()).sort());

function lacking(world, { votes, terms }) {
  const counted = Object.values(votes).filter((key) => !world.revoked.includes(key));
  return missing(
    terms,
    counted.map((key) => KEYS[key]),
  );
}

const choiceOf = (world, { label }) => Object.values(world.holds).filter((hold) => hold.label === label);

/** A call that will never run takes the rest of its choice with it. */
function blockChoice(world, hold) {
  for (const other of choiceOf(world, hold).filter(isLive)) other.status = "blocked";
}

/** All of them or none. Gives the status of the answer. */
function release(world, holds) {
  if (holds.some(({ status }) => status !== "approved")) return 409;
  const unreleased = holds.flatMap((hold) => choiceOf(world, hold)).filter(({ status }) => status !== "released");
  const involved = [...new Set([...holds, ...unreleased])];
  if (involved.some(({ status }) => status !== "approved")) return 409;
  const refusals = involved.flatMap((hold) => {
    const { blocks, fails, terms, reason } = judge(world, hold);
    if (fails) return 503;
    if (!blocks && lacking(world, { ...hold, terms }) === 0) return [];
    Object.assign(hold, blocks ? { status: "blocked" } : { status: "pending", terms, reason });
    return 409;
  });
  for (const hold of involved) if (hold.status === "blocked") blockChoice(world, hold);
  if (refusals.length > 0) return refusals[0];
  for (const hold of holds) Object.assign(hold, { status: "released", terms: judge(world, hold).terms });
  return 200;
}

const ATOMIC = {
  vote(world, { hold: name, key, decision, misread }) {
    const hold = world.holds[name];
    if (world.revoked.includes(key)) return 401;
    if (!hold.terms.some((term) => admits(term, KEYS[key]))) return 403;
    if (misread || !isLive(hold)) return 409;
    hold.votes[KEYS[key].principal] = key;
    hold.status = decision === "deny" ? "denied" : lacking(world, hold) === 0 ? "approved" : "pending";
    if (decision === "deny") blockChoice(world, hold);
    return hold.status;
  },
  redeem(world, { hold: name, stranger, choice }) {
    const hold = world.holds[name];
    const whole = choiceOf(world, hold).filter((each) => each === hold || each.status !== "released");
    return stranger ? 404 : release(world, choice ? whole : [hold]);
  },
  revoke(world, { key }) {
    world.revoked.push(key);
    for (const hold of Object.values(world.holds).filter(isLive)) if (lacking(world, hold) > 0) hold.status = "pending";
  },
  lapse(world, { hold }) {
    world.holds[hold].lapsed = true;
    if (!isLive(world.holds[hold])) return;
    world.holds[hold].status = "expired";
    blockChoice(world, world.holds[hold]);
  },
};

/** The names of the holds of an earlier choice that all the calls can join, if there is one. */
function joinable(calls, holds) {
  const fits = (call, hold) =>
    isLive(hold) && hold.reason === call.reason && spelled(hold.terms) === spelled(call.terms);
  const choices = [...new Set(holds.map(({ label }) => label))]
    .map((label) =>
      calls.map((call) => holds.find((hold) => hold.name === `${label} ${call.tool}` && fits(call, hold))),
    )
    .filter((found) => found.every(Boolean));
  const chosen = choices.find((found) => found.every(({ status }) => status === "approved")) ?? choices[0];
  return chosen?.map(({ name }) => name);
}

function* ask(world, { label, tools, terms: asked }) {
  const calls = tools.map((tool) => ({ tool, asked, ...judge(world, { tool, asked }) }));
  if (calls.every(({ acts }) => acts)) return { left: true, holds: calls.map(() => null) };
  // Both are in the request's metadata, which tells its conversations apart.
  const conversation = JSON.stringify([tools, asked]);
  const open = (status, { tool, terms, reason }) => {
    const name = `${label} ${tool}`;
    world.holds[name] = { name, label, conversation, tool, asked, terms, reason, votes: {}, status };
    return name;
  };
  const held = (names) => ({ left: false, holds: names });
  if (calls.some(({ blocks, fails }) => blocks || fails)) return held(calls.map((call) => open("blocked", call)));

  const earlier = Object.values(world.holds).filter((hold) => hold.conversation === conversation && !hold.lapsed);
  const denials = calls.map(({ tool }) => earlier.find((hold) => hold.tool === tool && hold.status === "denied"));
  if (denials.some(Boolean)) return held(calls.map((call, at) => denials[at]?.name ?? open("blocked", call)));

  const names = joinable(calls, earlier) ?? calls.map((call) => open("pending", call));
  const holds = names.map((name) => world.holds[name]);
  if (holds.some(({ status }) => status !== "approved")) return held(names);
  yield;
  if (release(world, holds) === 200) return { left: true, holds: names };
  if (holds.every(({ status }) => status !== "released")) return held(names);
  yield;
  return held(calls.map((call) => open("pending", call)));
}

function* perform(world, action) {
  return action.kind === "ask" ? yield* ask(world, action) : ATOMIC[action.kind](world, action);
}

export function viewOf(world) {
  const view = (hold) => ({
    status: hold.status,
    voters: Object.keys(hold.votes).sort(),
    missing: isLive(hold) ? lacking(world, hold) : 0,
  });
  return Object.fromEntries(Object.entries(world.holds).map(([name, hold]) => [name, view(hold)]));
}

/** Every way in which actions that overlap may end: one for each order of their atomic parts. */
export function endings(start, actions, order = []) {
  const world = structuredClone(start);
  const running = actions.map((action) => perform(world, action));
  const states = [];
  for (const at of order) states[at] = running[at].next();
  const unfinished = [...actions.keys()].filter((at) => !states[at]?.done);
  if (unfinished.length === 0) return [{ world, answers: states.map(({ value }) => value) }];
  return unfinished.flatMap((at) => endings(start, actions, [...order, at]));
}
