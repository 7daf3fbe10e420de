// A real OpenID provider on loopback, with a page of its own that asks only for an account's name.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { decodeJwt, SignJWT } from "jose";
import Provider from "oidc-provider";
import { afterAll, beforeEach } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { NO_IDLE_TIMEOUT } from "../support/listen.ts";

const CLIENT = { client_id: "countersign", client_secret: "a secret: with/odd+characters" };
const PAGE = "<!doctype html><title>Provider</title><form><label>Account <input name=account></label></form>";
const LIFETIMES = Object.fromEntries(
  ["AccessToken", "Grant", "IdToken", "Interaction", "Session"].map((of) => [of, 600]),
);

export const newSigningKey = () => generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;

export async function useProvider() {
  const server = createServer(NO_IDLE_TIMEOUT);
  await once(server.listen(0, "127.0.0.1"), "listening");
  afterAll(() => server.close().closeAllConnections());
  // Another site than the gateway's 127.0.0.1, as a real provider is.
  const issuer = `http://localhost:${server.address().port}`;
  const key = newSigningKey();
  const accounts = new Map();
  let gateway: { url: string };

  const provider = {
    issuer,
    accounts,
    settings: { issuer, ...CLIENT, roles: { approver: ["finance", "security"], auditor: ["audit"] } },
    /** What it gets wrong: `claims` or `key` of the ID token, or `query` of its answer. */
    faults: {},

    account(name, groups = ["finance"], claims = {}) {
      accounts.set(name, { email: `${name}@example.com`, email_verified: true, groups, ...claims });
      return name;
    },

    serve(served) {
      gateway = served;
      const oidc = new Provider(issuer, {
        clients: [{ ...CLIENT, redirect_uris: [`${gateway.url}/v1/sign-in/callback`] }],
        jwks: { keys: [{ ...key.export({ format: "jwk" }), kid: "only" }] },
        cookies: { keys: ["for tests"] },
        claims: { email: ["email", "email_verified"], groups: ["groups"] },
        features: { devInteractions: { enabled: false } },
        pkce: { required: () => true },
        ttl: LIFETIMES,
        findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts.get(sub) }) }),
      });
      oidc.use(async (context, next) => {
        await (context.path.startsWith("/interaction/") ? interact(oidc, context) : next());
        await spoil(context);
      });
      server.on("request", oidc.callback());
    },

    /** Does a browser's part, and gives the address at which the gateway leaves it. */
    async visit(start, account) {
      const cookies = [];
      for (let url = new URL(start); ; ) {
        if (url.pathname.startsWith("/interaction/")) url.searchParams.set("account", account);
        const { headers } = await fetch(url, { redirect: "manual", headers: { cookie: cookies.join("; ") } });
        cookies.push(...headers.getSetCookie().map((cookie) => cookie.split(";")[0]));
        const next = new URL(headers.get("location"), url);
        if (url.origin === gateway.url) return next;
        url = next;
      }
    },

    /** As a command does. */
    async attempt(account) {
      const nobody = new Client(gateway, "");
      const { url, verifier } = (await nobody.post("/v1/sign-in?port=4000")).body;
      const { search } = await provider.visit(url, account);
      return (changes) => nobody.post("/v1/sign-in/finish", { answer: search, verifier, port: 4000, ...changes });
    },

    async signIn(account) {
      const { status, body, text } = await (await provider.attempt(account))();
      if (status !== 201) throw new Error(text);
      return new Client(gateway, body.key, body.id);
    },
  };

  async function interact(oidc, context) {
    const accountId = context.query.account;
    if (!accountId) return Object.assign(context, { type: "html", body: PAGE });
    const grant = new oidc.Grant({ accountId, clientId: CLIENT.client_id });
    grant.addOIDCScope("openid email groups");
    const result = { login: { accountId }, consent: { grantId: await grant.save() } };
    context.redirect(await oidc.interactionResult(context.req, context.res, result));
  }

  async function spoil(context) {
    const { claims, key: otherKey, query } = provider.faults;
    if (context.body?.id_token && (claims || otherKey)) {
      const token = new SignJWT({ ...decodeJwt(context.body.id_token), ...claims });
      context.body.id_token = await token.setProtectedHeader({ alg: "RS256", kid: "only" }).sign(otherKey ?? key);
    }
    if (query && context.response.get("location")?.startsWith(gateway.url)) {
      const location = new URL(context.response.get("location"));
      for (const [name, value] of Object.entries(query)) location.searchParams.set(name, value);
      context.set("location", location.href);
    }
  }

  beforeEach(() => {
    provider.faults = {};
  });
  return provider;
}
