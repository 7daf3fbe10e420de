import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, afterEach, describe, expect, onTestFinished, test } from "vitest";
import { sessionCookie } from "../../src/api/cookie.ts";
import { parseSettings } from "../../src/base/settings/load.ts";
import { checkOidc } from "../../src/cli/operations/doctor/people.ts";
import { Client } from "../../src/testing/client.ts";
import { redeem, useDesk, vote } from "../approvals/desk.ts";
import { accessibilityFaults, button, executablePath, sees } from "../console/browser.ts";
import { countersign, MAIN, runCommand } from "../support/command.ts";
import { ledgerOf } from "./ledger.ts";
import { newSigningKey, useProvider } from "./provider.ts";

const provider = await useProvider();
const desk = await useDesk({ oidc: provider.settings });
const { gateway } = desk;
const { admin } = gateway;
const nobody = new Client(gateway, "");
provider.serve(gateway);

const holdFor = (quorum = 1, fields = {}) =>
  desk.hold("pay", { metadata: { terms: [{ quorum, group: "finance" }] }, ...fields });
const refusalOf = async (account, changes) => (await (await provider.attempt(account))(changes)).body.error?.message;
const sessions = async () => (await admin.get("/v1/keys?sessions=true&limit=200")).body.items;

describe("a session", () => {
  test("has the roles of its groups for eight hours, and its vote outlasts signing out", async () => {
    const person = await provider.signIn(
      provider.account("lead", ["finance", "audit", "x"], { email: "Lead@Example.com" }),
    );
    const [session] = await sessions();
    expect(session).toMatchObject({
      principal: "lead@example.com",
      roles: ["approver", "auditor"],
      groups: ["finance", "audit", "x"],
    });
    expect((Date.parse(session.expires_at) - Date.parse(session.created_at)) / 3_600_000).toBeCloseTo(8, 1);
    expect((await admin.get("/v1/keys")).text).not.toContain(session.id);
    const { agent, hold } = await holdFor();
    await vote(person, hold);
    expect((await person.post("/v1/sign-out")).status).toBe(200);
    expect((await person.get("/v1/approvals")).status).toBe(401);
    expect((await redeem(agent, hold)).status).toBe(200);
    expect((await ledgerOf(admin)).filter(({ key_id }) => key_id === session.id)).toMatchObject([
      { change: "created", issuer: provider.issuer, expires_at: session.expires_at },
      { decision: "approve", principal: "lead@example.com", via: "oidc" },
      { change: "signed_out" },
    ]);
  });

  test("is one vote with its person's key, and none on a call made for them", async () => {
    const person = await provider.signIn(provider.account("twice"));
    const { hold } = await holdFor(2);
    await vote(await desk.approver({ principal: "TWICE@example.com", groups: ["finance"] }), hold);
    expect((await vote(person, hold)).body).toMatchObject({ status: "pending", votes_needed: [1] });
    const own = await holdFor(1, { user_id: "Twice@example.com" });
    expect((await vote(person, own.hold)).body.error.code).toBe("vote_not_allowed");
  });

  test("can be revoked, which voids its votes", async () => {
    const person = await provider.signIn(provider.account("revoked"));
    const { agent, hold } = await holdFor();
    await vote(person, hold);
    await admin.delete(`/v1/keys/${person.id}`);
    expect([(await person.get("/v1/approvals")).status, (await redeem(agent, hold)).status]).toEqual([401, 409]);
  });

  test("ends when its person signs in with fewer groups", async () => {
    const first = await provider.signIn(provider.account("mover"));
    await provider.signIn("mover");
    expect((await first.get("/v1/keys/self")).status).toBe(200);
    expect(await refusalOf(provider.account("mover", ["sales"]))).toContain("mover@example.com has no role here");
    expect((await first.get("/v1/keys/self")).status).toBe(401);
  });
});

test("an address and an account keep to each other until an admin unpins them", async () => {
  const first = await provider.signIn(provider.account("pinned"));
  const { hold } = await holdFor();
  await vote(first, hold);
  provider.account("successor", ["finance"], { email: "PINNED@example.com" });
  expect(await refusalOf("successor")).toContain("pinned@example.com belongs to another account");
  provider.account("pinned", ["finance"], { email: "renamed@example.com" });
  expect(await refusalOf("pinned")).toContain("this account is known as pinned@example.com");
  expect((await runCommand(gateway, admin, "keys", "unpin", "Pinned@example.com")).code).toBe(0);
  expect((await first.get("/v1/keys/self")).status).toBe(401);
  expect((await desk.read(hold)).status).toBe("pending");
  expect(await refusalOf("successor")).toBeUndefined();
});

test("a sign-in needs its own verifier, a signed token, an ASCII address and no agent of that name", async () => {
  provider.account("careful");
  expect(await refusalOf("careful", { verifier: "v".repeat(43) })).toContain('"state"');
  expect(await refusalOf("careful", { answer: "x".repeat(20_000) })).toContain("larger than");
  expect(await refusalOf(provider.account("kelvin", ["finance"], { email: "\u212Aey@example.com" }))).toContain(
    "ASCII",
  );
  await desk.agent("enforce", { principal: "Bot@example.com" });
  expect(await refusalOf(provider.account("bot"))).toContain("an agent can have no other role");
  provider.faults.key = newSigningKey();
  expect(await refusalOf("careful")).toContain("signature");
});

test("a cookie counts only from the console's origin", async () => {
  const cookie = `countersign_session=${(await provider.signIn(provider.account("cookie"))).key}`;
  const { hold } = await holdFor();
  const body = { decision: "approve", call_digest: hold.call_digest };
  const cast = async (more) =>
    (await nobody.post(`/v1/approvals/${hold.hold_id}/votes`, body, { headers: { cookie, ...more } })).status;
  for (const more of [{}, { origin: "null" }, { origin: "http://127.0.0.1:1" }]) expect(await cast(more)).toBe(403);
  expect((await nobody.get("/v1/approvals", { headers: { cookie, "sec-fetch-site": "same-site" } })).status).toBe(403);
  expect((await nobody.post("/v1/sign-in")).body.error.message).toContain(`${gateway.url}/console/`);
  expect(await cast({ origin: gateway.url })).toBe(200);
  expect(sessionCookie("https://gateway.example", "k", 60)).toBe(
    "__Host-countersign_session=k; Max-Age=60; Path=/; HttpOnly; Secure; SameSite=Strict",
  );
});

test("countersign login keeps a private session that other commands use, until logout", async () => {
  const HOME = mkdtempSync(join(tmpdir(), "countersign-home-"));
  onTestFinished(() => rmSync(HOME, { recursive: true }));
  const env = { HOME, COUNTERSIGN_URL: gateway.url };
  const child = spawn(process.execPath, [MAIN, "login", "--no-browser"], { env });
  onTestFinished(() => void child.kill());
  const ended = once(child, "close");
  const [said] = await once(child.stderr, "data");
  const back = await provider.visit(/http\S+/.exec(String(said))[0], provider.account("terminal"));
  expect((await fetch(`${back.origin}/?code=planted&state=other`)).status).toBe(404);
  expect(await (await fetch(back)).text()).toContain("return to the terminal");
  expect((await ended)[0]).toBe(0);
  const folder = join(HOME, ".config/countersign", encodeURIComponent(gateway.url));
  expect(readdirSync(folder).map((file) => statSync(join(folder, file)).mode & 0o777)).toEqual([0o600]);
  const { hold } = await holdFor();
  expect((await countersign(["approvals", "list"], { env })).stdout).toContain(hold.hold_id);
  expect((await countersign(["logout"], { env })).stdout).toBe("Signed out.\n");
  expect([readdirSync(folder), Date.parse((await sessions())[0].expires_at) < Date.now() + 60_000]).toEqual([[], true]);
});

test("doctor tells a wrong issuer from a wrong secret, and unsafe settings are refused", async () => {
  const check = (changes) => checkOidc({ ...gateway.settings.oidc, ...changes }, { public_url: gateway.url });
  expect(await check()).toMatchObject({ status: "ok" });
  expect((await check({ client_secret: "other" })).fix).toContain("oidc.client_secret");
  expect((await check({ issuer: provider.issuer.replace("localhost", "127.0.0.1") })).fix).toContain("oidc.issuer");
  const parsing = (changes, more) => () => parseSettings({ oidc: { ...provider.settings, ...changes }, ...more });
  expect(parsing({ issuer: "http://login.example.com" })).toThrow("an https URL");
  expect(parsing({ session_hours: 9 })).toThrow("session_hours");
  expect(parsing({ roles: {} })).toThrow("names no group");
  expect(parsing({}, { host: "0.0.0.0" })).toThrow("needs public_url");
});

describe.skipIf(!executablePath)("in a browser", () => {
  let launched: ReturnType<typeof chromium.launch> | undefined;
  afterEach(async () => Promise.all((await launched).contexts().map((context) => context.close())));
  afterAll(async () => (await launched)?.close());

  async function openTab(context = undefined, hash = "") {
    launched ??= chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
    const page = await (context ?? (await (await launched).newContext())).newPage();
    await page.goto(`${gateway.url}/console/${hash}`);
    return page;
  }
  async function signOn(page, account) {
    await button(page, "Use single sign-on").click();
    await page.getByLabel("Account").fill(account);
    await page.keyboard.press("Enter");
    return page;
  }
  async function useKey(page, { key }) {
    await page.getByLabel("Key").fill(key);
    await page.keyboard.press("Enter");
    await button(page, "Sign out").waitFor();
    return page;
  }

  test("axe finds nothing on the sign-in page, before or after a refusal", async () => {
    const page = await openTab();
    await button(page, "Use single sign-on").waitFor();
    expect(await accessibilityFaults(page)).toEqual([]);
    await signOn(page, provider.account("outsider", ["sales"]));
    await sees(page, "has no role here");
    expect(await accessibilityFaults(page)).toEqual([]);
  });

  test("a person lands on the hold that their link named, and votes with their groups", async () => {
    const { hold } = await holdFor();
    await holdFor();
    const hash = `#/holds/${hold.hold_id}`;
    const page = await signOn(await openTab(undefined, hash), provider.account("browser"));
    await button(page, "Approve").waitFor();
    expect(page.url()).toBe(`${gateway.url}/console/${hash}`);
    await button(page, "Approve").click();
    await expect
      .poll(() => desk.read(hold), { timeout: 10_000 })
      .toMatchObject({ status: "approved", votes: [{ principal: "browser@example.com" }] });
    expect(await page.evaluate(() => JSON.stringify([document.cookie, localStorage, sessionStorage]))).not.toContain(
      "cs_",
    );
  });

  test.each([
    ["a wrong state", { query: { state: "other" } }, '"state"'],
    ["a wrong nonce", { claims: { nonce: "other" } }, '"nonce"'],
    ["a wrong audience", { claims: { aud: "other" } }, '"aud"'],
    ["a wrong issuer in the token", { claims: { iss: "http://localhost:1" } }, '"iss"'],
    ["a wrong issuer in the answer", { query: { iss: "http://localhost:1" } }, '"iss"'],
    ["an unverified address", {}, "has not verified", { email_verified: false }],
  ])("%s gets nothing", async (_name, faults, why, claims = {}) => {
    provider.faults = faults;
    const before = await sessions();
    const page = await signOn(await openTab(), provider.account("refused", ["finance"], claims));
    await sees(page.getByRole("alert"), why);
    expect([await sessions(), await page.context().cookies(gateway.url)]).toEqual([before, []]);
  });

  test("a replayed code and a signed-out cookie get nothing, and signing out reaches every tab", async () => {
    const page = await openTab();
    const finishing = page.waitForRequest("**/v1/sign-in/finish");
    const returning = page.waitForRequest("**/v1/sign-in/callback?*");
    await signOn(page, provider.account("leaver"));
    await button(page, "Sign out").waitFor();
    const other = await openTab(page.context());
    await button(other, "Sign out").waitFor();
    const [{ name, value }] = await page.context().cookies(gateway.url);
    await button(page, "Sign out").click();
    await button(other, "Use single sign-on").waitFor();

    const before = await sessions();
    const headers = { origin: gateway.url, cookie: `${name}=${value}` };
    expect((await nobody.get("/v1/approvals", { headers })).status).toBe(401);
    const replay = await nobody.post("/v1/sign-in/finish", (await finishing).postData(), { headers });
    expect(replay.body.error.message).toContain("invalid_grant");
    await page.goto((await returning).url());
    await sees(page.getByRole("alert"), "already finished");
    expect([await sessions(), await page.context().cookies(gateway.url)]).toEqual([before, []]);
  });

  test("signing out ends the keys of other tabs, even of one that was on another page", async () => {
    const approver = await desk.approver();
    const first = await useKey(await openTab(), approver);
    const open = await useKey(await openTab(first.context()), approver);
    const away = await useKey(await openTab(first.context()), approver);
    await away.goto("about:blank");
    await button(first, "Sign out").click();
    await button(open, "Sign in").waitFor();
    await away.goBack();
    await button(away, "Sign in").waitFor();
    for (const page of [open, away])
      expect(await page.evaluate(() => JSON.stringify(sessionStorage))).not.toContain("cs_");
  });

  test("a 503 at reload or at signing out is waited for, and shows no form", async () => {
    const page = await signOn(await openTab(), provider.account("patient"));
    await button(page, "Sign out").waitFor();
    const down = (route) => route.fulfill({ status: 503, body: "Service Unavailable" });
    await page.route("**/v1/keys/self", down);
    await page.reload();
    await sees(page, "The gateway is not answering");
    expect(await page.getByLabel("Key").count()).toBe(0);
    await page.unrouteAll();
    await page.route("**/v1/sign-out", down);
    await button(page, "Sign out").click();
    await sees(page, "Not signed out yet");
    await page.unrouteAll();
    await button(page, "Use single sign-on").waitFor();
    expect(await page.context().cookies(gateway.url)).toEqual([]);
  });
});
