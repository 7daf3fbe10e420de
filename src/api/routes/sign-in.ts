// Single sign-on: begin at the provider, come back, get a session, and end it.

import { type Static, Type } from "@sinclair/typebox";
import { CountersignError } from "../../base/errors.ts";
import { Closed, shapeReader } from "../../base/json/shape.ts";
import type { OidcSettings } from "../../base/settings/people.ts";
import type { Settings } from "../../base/settings/settings.ts";
import { Key, KeyQuery } from "../../identity/keys.ts";
import type { OidcProvider } from "../../identity/oidc.ts";
import type { Sessions } from "../../identity/sessions.ts";
import { readBody } from "../body.ts";
import { requireOwnOrigin, sessionCookie } from "../cookie.ts";
import { readOpenBody } from "../open-body.ts";
import { type Route, route } from "../route.ts";

export const CALLBACK = "/v1/sign-in/callback";
const MAX_BODY_BYTES = 16_384;

const port = Type.Optional(
  Type.Integer({ minimum: 1024, maximum: 65_535, description: "For a command: where it waits, on 127.0.0.1." }),
);

const SignInStart = Closed({
  url: Type.String({ description: "The provider's page, to open in a browser." }),
  verifier: Type.String({ description: "A secret, to keep until the provider answers." }),
});
export type SignInStart = Static<typeof SignInStart>;

const SignInFinish = Closed({
  answer: Type.String({ description: "The query with which the browser came back." }),
  verifier: Type.String({ pattern: "^[\\w-]{43}$", expected: "the verifier that POST /v1/sign-in gave" }),
  port,
});

const Session = Closed({
  ...Key.properties,
  key: Type.Optional(Type.String({ description: "For a command. The console gets a cookie that it cannot read." })),
});

interface Deps {
  settings: Settings;
  sessions: Sessions;
  oidc: OidcProvider | undefined;
  publicUrl(): string;
}

export function signInRoutes({ settings, sessions, oidc, publicUrl }: Deps): Route[] {
  const finishes = shapeReader(SignInFinish);
  const configured = (): [OidcProvider, OidcSettings] => {
    if (oidc && settings.oidc) return [oidc, settings.oidc];
    throw new CountersignError("not_found", "This gateway has no single sign-on (the setting oidc). Use a key.");
  };
  return [
    route({
      method: "GET",
      path: "/v1/sign-in",
      summary: "Say whether there is single sign-on",
      roles: "open",
      answers: Closed({ single_sign_on: Type.Boolean() }),
      handle: () => ({ single_sign_on: oidc !== undefined }),
    }),
    route({
      method: "POST",
      path: "/v1/sign-in",
      summary: "Begin to sign in",
      roles: "open",
      query: Closed({ port }),
      answers: SignInStart,
      handle({ query, request }) {
        const [provider] = configured();
        if (!query.port) requireOwnOrigin(publicUrl(), request);
        return provider.begin(publicUrl() + CALLBACK, query.port);
      },
    }),
    route({
      method: "GET",
      path: CALLBACK,
      summary: "Pass the provider's answer on to the console or the command that began",
      roles: "open",
      status: 303,
      media: { type: "text/plain" },
      handle({ request, reply }) {
        configured();
        const answer = new URL(request.url, publicUrl()).searchParams;
        const [, waiting] = /\.(\d{4,5})$/.exec(answer.get("state") ?? "") ?? [];
        const location = `${waiting ? `http://127.0.0.1:${waiting}` : `${publicUrl()}/console`}/?${answer}`;
        const headers = { location, "cache-control": "no-store", "referrer-policy": "no-referrer" };
        reply.code(303).headers(headers).type("text/plain").send("Signing in.");
      },
    }),
    route({
      method: "POST",
      path: "/v1/sign-in/finish",
      summary: "Exchange the provider's answer for a session",
      roles: "open",
      contract: SignInFinish,
      status: 201,
      answers: Session,
      async handle({ request, reply }) {
        const [provider, options] = configured();
        const bytes = await readOpenBody(request, MAX_BODY_BYTES);
        const { answer, verifier, port } = finishes.parse(readBody(bytes, settings.limits).value ?? {});
        if (!port) requireOwnOrigin(publicUrl(), request);
        const address = new URL(`${publicUrl()}${CALLBACK}?${new URLSearchParams(answer)}`);
        const { key, ...session } = await sessions.open(options, await provider.finish(address, verifier, port));
        reply.header("cache-control", "no-store");
        if (port) return { ...session, key };
        reply.header("set-cookie", sessionCookie(publicUrl(), key, options.session_hours * 3600));
        return session;
      },
    }),
    route({
      method: "POST",
      path: "/v1/sign-out",
      summary: "End the calling session",
      roles: ["approver", "auditor"],
      answers: Closed({}),
      async handle({ caller, reply }) {
        await sessions.signOut(caller);
        reply.header("set-cookie", sessionCookie(publicUrl()));
        return {};
      },
    }),
    route({
      method: "DELETE",
      path: "/v1/people/:address",
      summary: "Unpin an address from its account, and revoke its sessions",
      roles: ["admin"],
      query: Type.Pick(KeyQuery, ["tenant"]),
      answers: Closed({}),
      async handle({ caller, id, query }) {
        await sessions.unpin(caller, id, query.tenant);
        return {};
      },
    }),
  ];
}
