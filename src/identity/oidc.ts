// Speaks to the OpenID provider: the code flow with PKCE. No state is kept, since whoever signs in holds the verifier.

import { createHash } from "node:crypto";
import * as client from "openid-client";
import { CountersignError, messageOf } from "../base/errors.ts";
import { outboundFetch } from "../base/http/proxy.ts";
import { Name, shapeReader } from "../base/json/shape.ts";
import type { OidcSettings } from "../base/settings/people.ts";
import { addressOf } from "./caller.ts";

/** Whom the provider vouched for. */
export interface Person {
  issuer: string;
  subject: string;
  address: string;
  groups: string[];
}

const TIMEOUT_SECONDS = 10;
const REDISCOVER_MS = 3_600_000;
const names = shapeReader(Name());

const refused = (why: string): CountersignError => new CountersignError("sign_in_failed", `Signing in failed: ${why}.`);

/** Both come from the verifier, so that seeing them in an address is not enough to finish another's sign-in. */
function checksOf(verifier: string, port: number | undefined): { state: string; nonce: string } {
  const derived = (use: string): string => createHash("sha256").update(`${use}:${verifier}`).digest("base64url");
  return { state: derived("state") + (port ? `.${port}` : ""), nonce: derived("nonce") };
}

/** The library puts the precise reason in the cause, or in the fields of the provider's answer. */
function reasonOf(thrown: unknown): string {
  const { error, error_description, cause } = thrown as { error?: string; error_description?: string; cause?: unknown };
  if (error) return `the provider answered ${error}${error_description ? ` (${error_description})` : ""}`.slice(0, 300);
  if (cause instanceof Response) return `the provider answered with status ${cause.status}`;
  return messageOf(cause instanceof Error ? cause : thrown);
}

const unreachable = ({ issuer }: OidcSettings, thrown: unknown): CountersignError =>
  new CountersignError("sign_in_unavailable", `The OpenID provider ${issuer} cannot be used: ${reasonOf(thrown)}.`);

export async function discover(settings: OidcSettings): Promise<client.Configuration> {
  const { issuer, client_id, client_secret } = settings;
  const authenticate: client.ClientAuth = (server, ...request) => {
    if (!client_secret) return client.None()(server, ...request);
    // Preferred, since providers disagree on how a secret is encoded in a header.
    const inBody = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
    return (inBody ? client.ClientSecretPost : client.ClientSecretBasic)(client_secret)(server, ...request);
  };
  const execute = [
    client.enableNonRepudiationChecks,
    ...(issuer.startsWith("http:") ? [client.allowInsecureRequests] : []),
  ];
  try {
    const options = { execute, timeout: TIMEOUT_SECONDS, [client.customFetch]: outboundFetch as client.CustomFetch };
    return await client.discovery(new URL(issuer), client_id, {}, authenticate, options);
  } catch (thrown) {
    throw unreachable(settings, thrown);
  }
}

export class OidcProvider {
  readonly #settings: OidcSettings;
  #discovered: { configuration: Promise<client.Configuration>; until: number } | undefined;

  constructor(settings: OidcSettings) {
    this.#settings = settings;
  }

  /** `port` is where a command waits for the provider's answer. It travels at the end of the state. */
  async begin(redirect_uri: string, port?: number): Promise<{ url: string; verifier: string }> {
    const configuration = await this.#configuration();
    const listed = configuration.serverMetadata().scopes_supported ?? [];
    const scopes = this.#settings.scopes ?? ["profile", "groups"].filter((scope) => listed.includes(scope));
    const verifier = client.randomPKCECodeVerifier();
    const url = client.buildAuthorizationUrl(configuration, {
      redirect_uri,
      scope: [...new Set(["openid", "email", ...scopes])].join(" "),
      code_challenge: await client.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
      ...checksOf(verifier, port),
    });
    return { url: url.href, verifier };
  }

  /** `answer` is the address to which the provider sent the browser. */
  async finish(answer: URL, verifier: string, port?: number): Promise<Person> {
    const { groups_claim, verified_claim } = this.#settings;
    const { token, profile } = await this.#claims(answer, verifier, port);
    // An address counts as verified only by the document that gives it.
    const source = token.email !== undefined && token[verified_claim] !== undefined ? token : (profile ?? token);
    const address = addressOf(source.email);
    if (!address) throw refused("the provider gave no e-mail address in ASCII");
    if (source[verified_claim] !== true && source[verified_claim] !== "true") {
      throw refused(`the provider has not verified the address ${address} (claim ${verified_claim})`);
    }
    if (!names.check(token.sub).ok) throw refused("the provider's subject is not a usable name");
    const listed = [token[groups_claim] ?? profile?.[groups_claim]].flat();
    const groups = listed.filter((group): group is string => typeof group === "string" && names.check(group).ok);
    return { issuer: token.iss, subject: token.sub, address, groups: [...new Set(groups)] };
  }

  async #claims(
    answer: URL,
    verifier: string,
    port: number | undefined,
  ): Promise<{ token: client.IDToken; profile?: client.UserInfoResponse }> {
    const configuration = await this.#configuration();
    const { groups_claim, verified_claim } = this.#settings;
    const { state, nonce } = checksOf(verifier, port);
    try {
      const checks = { pkceCodeVerifier: verifier, expectedState: state, expectedNonce: nonce, idTokenExpected: true };
      const tokens = await client.authorizationCodeGrant(configuration, answer, checks);
      const token = tokens.claims() as client.IDToken;
      const isWhole = ["email", verified_claim, groups_claim].every((claim) => token[claim] !== undefined);
      if (isWhole || !configuration.serverMetadata().userinfo_endpoint) return { token };
      return { token, profile: await client.fetchUserInfo(configuration, tokens.access_token, token.sub) };
    } catch (thrown) {
      const isDown = thrown instanceof TypeError || (thrown as { code?: string }).code === "OAUTH_TIMEOUT";
      throw isDown ? unreachable(this.#settings, thrown) : refused(reasonOf(thrown));
    }
  }

  /** Read at the first sign-in and not at start-up, so that agents never depend on the provider. */
  #configuration(): Promise<client.Configuration> {
    if (!this.#discovered || this.#discovered.until < performance.now()) {
      this.#discovered = { configuration: discover(this.#settings), until: performance.now() + REDISCOVER_MS };
      this.#discovered.configuration.catch(() => (this.#discovered = undefined));
    }
    return this.#discovered.configuration;
  }
}
