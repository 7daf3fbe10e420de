import { expect, test, vi } from "vitest";
import { checkSlack } from "../../src/cli/operations/doctor/people.ts";
import { toolCall } from "../../src/testing/script.ts";
import { adviceOf, redeem, useDesk, vote } from "../approvals/desk.ts";
import { ledgerOf } from "./ledger.ts";
import { useProvider } from "./provider.ts";
import { partsOf, useSlack } from "./slack.ts";

const [slack, provider] = [await useSlack(), await useProvider()];
const oidc = { ...provider.settings, session_hours: 1 / 3600 };
const desk = await useDesk({ slack: slack.settings, oidc });
const { gateway } = desk;
provider.serve(gateway);

const soon = (check) => vi.waitFor(check, { timeout: 20_000 });
const shown = (message) => JSON.stringify(message.blocks);
const buttonsOf = ({ blocks }) =>
  Object.fromEntries(partsOf(blocks).flatMap((part) => (part.type === "button" ? [[part.text.text, part]] : [])));
const messagesOf = ({ hold_id }) => slack.messages.filter((message) => shown(message).includes(hold_id));
const lastRefusal = () => shown(slack.ephemeral.at(-1));

async function posted(call = "pay", terms = [{ quorum: 1, group: "finance" }], fields = {}) {
  const held = await desk.hold(call, { metadata: { terms }, ...fields });
  await soon(() => expect(messagesOf(held.hold)).not.toEqual([]));
  const [message] = messagesOf(held.hold);
  const buttons = buttonsOf(message);
  const click = (user, name = "Approve", options = {}) => slack.click(gateway, user, message, buttons[name], options);
  return { ...held, message, buttons, click };
}

async function approver(name, fields = {}, groups = ["finance"]) {
  await desk.approver({ principal: `${name}@example.com`, groups });
  return slack.member(`${name.toUpperCase()}@example.com`, fields);
}

test("a hold is posted, approved by a click and updated", async () => {
  const { agent, hold, message, click } = await posted();
  expect(message.channel).toBe("C0FINANCE");
  expect(shown(message)).toMatch(/pay\\n\{\\"amount\\":5\}.*it moves money.*1 approval from finance/);
  expect((await click(await approver("lead"))).status).toBe(200);
  await soon(() => expect(message.text).toBe("A held tool call is approved"));
  expect([buttonsOf(message), messagesOf(hold).length]).toEqual([{}, 1]);
  expect(shown(message)).toContain("Approved by lead@example.com");

  await click(await approver("late"));
  expect(lastRefusal()).toContain("already approved");
  const votes = (await ledgerOf(gateway.admin)).filter(({ hold_id, decision }) => decision && hold_id === hold.hold_id);
  expect(votes).toMatchObject([{ principal: "lead@example.com", via: "slack" }]);
  expect((await redeem(agent, hold)).status).toBe(200);
});

test("a bad signature, an old timestamp, a stranger, the end user and a second click change nothing", async () => {
  const { hold, click } = await posted("pay", [{ quorum: 2, group: "finance" }], { user_id: "Payee@example.com" });
  const first = await approver("first");
  for (const options of [{ secret: "another" }, { age: 310 }, { age: -310 }]) {
    expect((await click(first, "Approve", options)).status).toBe(401);
  }
  const refused = [
    [await approver("guest", { is_restricted: true }), "Only full members"],
    [await approver("partner", { team_id: "T0002" }), "Only full members"],
    [await approver("gone", { deleted: true }), "Only full members"],
    [await approver("unconfirmed", { is_email_confirmed: false }), "Only full members"],
    [slack.member("stranger@example.com"), "has no approver key"],
    [slack.member(undefined), "no e-mail address"],
    [await approver("payee"), "end user cannot vote"],
    [await approver("sales", {}, ["sales"]), "needs one of the groups finance"],
  ];
  for (const [user, why] of refused) {
    for (const name of ["Approve", "Deny"]) await click(user, name);
    await soon(() =>
      expect(slack.ephemeral.filter((each) => each.user === user && shown(each).includes(why))).toHaveLength(2),
    );
  }
  expect(await desk.read(hold)).toMatchObject({ status: "pending", votes: [] });

  await Promise.all([click(first), click(first)]);
  const once = await desk.read(hold);
  expect(once).toMatchObject({ status: "pending", votes_needed: [1] });
  await click(first);
  expect([await desk.read(hold), lastRefusal()]).toEqual([once, expect.stringContaining("You have already approved")]);
});

test("an edit takes the old message's buttons, and its own message says who wrote it", async () => {
  const { hold, message, click } = await posted("pay", [{ quorum: 2, group: "finance", editable: true }]);
  const editor = await desk.approver({ principal: "editor@example.com", groups: ["finance"] });
  const { id } = (await vote(editor, hold, "approve", { arguments: '{"amount":4}' })).body;
  const second = await approver("second");
  await click(second);
  expect([(await desk.read({ id })).votes_needed, lastRefusal()]).toEqual([[1], expect.stringContaining("edited")]);
  const ofEdit = () => messagesOf({ hold_id: id }).find((each) => each !== message);
  await soon(() => expect([buttonsOf(message), Boolean(ofEdit())]).toEqual([{}, true]));
  expect(shown(message)).toContain(`/console/#/holds/${id}|Open the edit`);
  expect(shown(ofEdit())).toMatch(/amount\\":4.*Edited by editor@example.com/);
  await slack.click(gateway, slack.member("editor@example.com"), ofEdit(), buttonsOf(ofEdit()).Approve);
  expect(lastRefusal()).toContain("You have already approved");
  await slack.click(gateway, second, ofEdit(), buttonsOf(ofEdit()).Approve);
  expect((await desk.read({ id })).status).toBe("approved");
});

test("a message names the calls made with its own, and its button from before an edit of one gives no vote", async () => {
  const metadata = { terms: [{ quorum: 1, group: "finance", editable: true }] };
  const calls = [toolCall("pay", { amount: 71 }), toolCall("pay", { amount: 72 })];
  const [first, second] = adviceOf(await desk.ask(await desk.agent(), calls, { metadata })).held;
  await soon(() => expect(messagesOf(second)).toHaveLength(1));
  const [message] = messagesOf(second);
  const { Approve: earlier } = buttonsOf(message);
  expect(shown(message)).toContain('Made together with \\"pay\\", which');
  expect(shown(message)).not.toContain(":71");

  const editor = await desk.approver({ principal: "reviser@example.com", groups: ["finance"] });
  await vote(editor, first, "approve", { arguments: '{"amount":4}' });
  const reader = await approver("reader");
  await slack.click(gateway, reader, message, earlier);
  expect([(await desk.read(second)).votes, lastRefusal()]).toEqual([[], expect.stringContaining("was edited")]);
  await soon(() => expect(shown(message)).toContain("(edited by reviser@example.com)"));
  await slack.click(gateway, reader, message, buttonsOf(message).Approve);
  expect((await desk.read(second)).status).toBe("approved");
});

test("a covered call is posted only once it needs votes, as both do when their approver's key is revoked", async () => {
  const terms = [{ quorum: 1, group: "finance", reuse: { key: "any", seconds: 600 } }];
  const fields = { metadata: { terms }, session_id: "s" };
  const { agent, hold } = await desk.hold("pay", fields, "hold");
  await soon(() => expect(messagesOf(hold)).toHaveLength(1));
  const voter = await desk.approver({ groups: ["finance"] });
  await vote(voter, hold, "approve", { reuse: true });
  const [covered] = adviceOf(await desk.ask(agent, toolCall("pay", { amount: 6 }), fields)).held;
  const [message] = messagesOf(hold);
  await soon(() => expect(shown(message)).toContain("for later calls too"));
  expect([covered.status, messagesOf(covered)]).toEqual(["approved", []]);

  await gateway.admin.delete(`/v1/keys/${voter.id}`);
  await soon(() => expect([message.text, messagesOf(covered).length]).toEqual([expect.stringMatching("waiting"), 1]));
  await slack.click(gateway, await approver("deputy"), message, buttonsOf(message).Approve);
  expect([(await desk.read(hold)).status, (await desk.read(covered)).status]).toEqual(["approved", "pending"]);
});

test("a hold that a budget returns shows why, and the button from before that gives no vote", () =>
  desk.underRules("votes", async () => {
    const { agent, hold, message, click } = await posted(toolCall("gift", { amount: 6 }));
    const [other] = adviceOf(await desk.ask(agent, toolCall("gift", { amount: 7 }))).held;
    await vote(await desk.approver(), other);
    const giver = await approver("giver");
    await click(giver);
    expect([(await redeem(agent, other)).status, (await redeem(agent, hold)).status]).toEqual([200, 409]);
    await click(giver);
    expect([(await desk.read(hold)).votes, lastRefusal()]).toEqual([[], expect.stringContaining("pass a budget")]);
    await soon(() => expect(shown(message)).toContain("would pass the budget"));
    await slack.click(gateway, giver, message, buttonsOf(message).Approve);
    expect((await redeem(agent, hold)).status).toBe(200);
  }));

test("the requester cannot approve its own call", async () => {
  const agent = await desk.agent("enforce", { principal: "bot@example.com" });
  await desk.ask(agent, "pay");
  const [{ id }] = await desk.pending(agent);
  await soon(() => expect(messagesOf({ hold_id: id })).toMatchObject([{ channel: "C0OTHER" }]));
  const [message] = messagesOf({ hold_id: id });
  await slack.click(gateway, slack.member("bot@example.com"), message, buttonsOf(message).Approve);
  expect([(await desk.read({ id })).votes, lastRefusal()]).toEqual([
    [],
    expect.stringContaining("has no approver key"),
  ]);
});

test("a recent sign-in supplies the groups after its session is over, unless it was revoked", async () => {
  const session = await provider.signIn(provider.account("signed"));
  const revoked = await provider.signIn(provider.account("revoked"));
  await gateway.admin.delete(`/v1/keys/${revoked.id}`);
  const { hold, click } = await posted();
  await soon(async () => expect((await session.get("/v1/keys/self")).status).toBe(401));
  await click(slack.member("revoked@example.com"), "Deny");
  expect(lastRefusal()).toContain("no recent sign-in");
  await click(slack.member("signed@example.com"), "Deny");
  expect(await desk.read(hold)).toMatchObject({ status: "denied", votes: [{ principal: "signed@example.com" }] });
});

test("the model's text is literal", async () => {
  const note = "<!channel> <@U1> <https://example.com|click> *bold* ``` :smile: \u202E";
  const { message } = await posted(toolCall("pay", { note }), undefined, { user_id: "<!here>" });
  expect(message).toMatchObject({ unfurl_links: "false", unfurl_media: "false" });
  const literal = message.blocks.filter(({ elements }) => elements?.[0].type === "rich_text_preformatted");
  expect(JSON.stringify(literal)).toContain(note.replace("\u202E", "<U+202E>"));
  const rest = { ...message, blocks: message.blocks.filter((block) => !literal.includes(block)) };
  expect(JSON.stringify(rest)).not.toMatch(/<!channel|<!here|example\.com|bold/);
});

test.each([
  ["a secret", `{"note":"\\u0063s_${"ab".repeat(24)}"}`, "abab"],
  ["too much text", { note: "long ".repeat(700) }, "long long"],
])("a call with %s gets a link, and cannot be approved in Slack", async (name, given, part) => {
  const { hold, message, buttons } = await posted(toolCall("pay", given));
  expect(Object.keys(buttons)).toEqual(["Deny"]);
  expect(shown(message)).toContain(`${gateway.url}/console/#/holds/${hold.hold_id}`);
  expect(JSON.stringify(message)).not.toContain(part);
  await slack.click(gateway, await approver(name.replaceAll(" ", "")), message, {
    ...buttons.Deny,
    action_id: "approve",
  });
  expect([(await desk.read(hold)).votes, lastRefusal()]).toEqual([[], expect.stringContaining("in the console")]);
});

test("no request waits while Slack hangs, and its Retry-After is kept", async () => {
  const waiting = [];
  slack.outage = (response) => waiting.push(response);
  const first = await desk.hold();
  await soon(() => expect(waiting).toHaveLength(1));
  const second = await desk.hold();
  await vote(await desk.approver(), second.hold);
  expect((await redeem(second.agent, second.hold)).status).toBe(200);
  expect(waiting.map(({ destroyed }) => destroyed)).toEqual([false]);

  slack.outage = undefined;
  const limitedAt = Date.now();
  waiting[0].writeHead(429, { "retry-after": "3" }).end();
  await soon(() => expect(messagesOf(first.hold)).toHaveLength(1));
  expect(Date.now() - limitedAt).toBeGreaterThanOrEqual(2900);
  expect(messagesOf(second.hold)).toEqual([]);
});

test("a channel that refuses does not keep a hold from the others, and doctor names it", async () => {
  const { message } = await posted(
    "pay",
    ["absent", "finance"].map((group) => ({ quorum: 1, group })),
  );
  expect(message.channel).toBe("C0FINANCE");
  expect(gateway.logs.join()).toMatch(/C0ABSENT.*not_in_channel/);
  expect(gateway.logs.join()).not.toContain(slack.settings.bot_token);
  const check = (changes) =>
    checkSlack({ ...gateway.settings.slack, ...changes }, { public_url: "https://gateway.example" });
  expect((await check()).message).toContain("C0ABSENT");
  expect((await check({ bot_token: "xoxb-other" })).fix).toContain("slack.bot_token");
  expect((await check({ workspace: "T0002" })).fix).toContain("slack.workspace");
  expect((await check({ channels: { "*": "C0OTHER" } })).status).toBe("ok");
});

test("a post that Slack has yet to answer at a restart is not made again, and is updated", async () => {
  slack.lagMs = 1000;
  const { hold, message } = await posted();
  slack.lagMs = 0;
  await gateway.restart({ port: Number(new URL(gateway.url).port) });
  await vote(await desk.approver({ groups: ["finance"] }), hold, "deny");
  await soon(() => expect(message.text).toBe("A held tool call is denied"));
  expect(messagesOf(hold)).toEqual([message]);
});

test("a message outlives a restart, and a sign-in that is too old or signed out gives no vote", async () => {
  await provider.signIn(provider.account("stale"));
  const { hold, message, click } = await posted();
  await gateway.restart({
    port: Number(new URL(gateway.url).port),
    slack: { ...slack.settings, max_age_hours: 1e-6 },
    oidc: provider.settings,
  });
  await click(slack.member("stale@example.com"));
  expect(lastRefusal()).toContain("stale@example.com has no approver key and no recent sign-in");
  await gateway.restart({ slack: slack.settings });
  await (await provider.signIn(provider.account("left"))).post("/v1/sign-out");
  await click(slack.member("left@example.com"));
  expect(lastRefusal()).toContain("left@example.com has no approver key and no recent sign-in");
  await vote(await desk.approver({ groups: ["finance"] }), hold, "deny");
  await soon(() => expect(message.text).toBe("A held tool call is denied"));
});
