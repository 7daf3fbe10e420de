// Who is signed in: by a key that the browser stores, or by single sign-on, whose cookie the page cannot read.

import { GatewayClient } from "../../api/client.ts";
import type { SignInStart } from "../../api/routes/sign-in.ts";
import { CountersignError } from "../../base/errors.ts";
import { hasRole } from "../../identity/caller.ts";
import type { Key } from "../../identity/keys.ts";
import { Live } from "./live.ts";

export interface ConsoleSession {
  client: GatewayClient;
  self: Pick<Key, "tenant" | "principal" | "roles" | "groups">;
  live: Live;
  /** Unsent comments, by hold. */
  drafts: Map<string, string>;
}

const KEY = "countersign.key";
/** Changes at each sign-out. A tab's own key counts only while it is unchanged, so a tab that slept cannot miss one. */
const SIGNED_OUT = "countersign.signed-out";
/** Changes at each single sign-on, which replaces the cookie of every tab. */
const SIGNED_IN = "countersign.signed-in";
const ATTEMPT = "countersign.attempt";

const clientOf = (key = ""): GatewayClient => new GatewayClient(new URL("..", location.href).href, key);
const lastSignOut = (): string => localStorage.getItem(SIGNED_OUT) ?? "";
const tellOtherTabs = (item: string): void => localStorage.setItem(item, `${Date.now()} ${Math.random()}`);

function unlessUnknown(error: unknown): undefined {
  if (error instanceof CountersignError && error.code === "invalid_api_key") return undefined;
  throw error;
}

function storedKey(): string | null {
  if ((sessionStorage.getItem(SIGNED_OUT) ?? "") !== lastSignOut()) sessionStorage.removeItem(KEY);
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

export function forgetKey(): void {
  sessionStorage.removeItem(KEY);
  sessionStorage.removeItem(SIGNED_OUT);
  localStorage.removeItem(KEY);
}

/** With no key, by the cookie. */
async function openSession(key?: string): Promise<ConsoleSession> {
  const client = clientOf(key);
  const self = await client.get<ConsoleSession["self"]>("/v1/keys/self");
  if (!hasRole(self, "approver", "auditor")) {
    throw new Error("This key cannot use the console. It needs the approver, auditor or admin role.");
  }
  return { client, self, live: new Live(client), drafts: new Map() };
}

export async function signInWithKey(key: string, beyondThisTab: boolean): Promise<ConsoleSession> {
  const session = await openSession(key);
  forgetKey();
  (beyondThisTab ? localStorage : sessionStorage).setItem(KEY, key);
  sessionStorage.setItem(SIGNED_OUT, lastSignOut());
  return session;
}

export const hasSingleSignOn = async (): Promise<boolean> =>
  (await clientOf().get<{ single_sign_on: boolean }>("/v1/sign-in")).single_sign_on;

/** Leaves the page for the provider's. */
export async function beginSingleSignOn(): Promise<void> {
  const { url, verifier } = await clientOf().post<SignInStart>("/v1/sign-in", undefined);
  sessionStorage.setItem(ATTEMPT, JSON.stringify({ verifier, hash: location.hash }));
  location.assign(url);
}

/** If the provider has just sent the browser back. The address becomes the one from which signing in began. */
export async function finishSingleSignOn(): Promise<void> {
  const answer = location.search;
  if (!new URLSearchParams(answer).has("state")) return;
  const { verifier, hash = "" } = JSON.parse(sessionStorage.getItem(ATTEMPT) ?? "{}");
  sessionStorage.removeItem(ATTEMPT);
  history.replaceState(null, "", location.pathname + hash);
  if (!verifier) throw new Error("Signing in failed: it did not begin in this tab, or was already finished.");
  await clientOf().post("/v1/sign-in/finish", { answer, verifier });
  forgetKey();
  tellOtherTabs(SIGNED_IN);
}

export async function resumeSession(singleSignOn: boolean): Promise<ConsoleSession | undefined> {
  const key = storedKey();
  if (key) return openSession(key);
  return singleSignOn ? openSession().catch(unlessUnknown) : undefined;
}

/** In every tab. It throws if the gateway could not be told to end the cookie's session. */
export async function signOutEverywhere(singleSignOn: boolean): Promise<void> {
  forgetKey();
  try {
    if (singleSignOn) await clientOf().post("/v1/sign-out", undefined).catch(unlessUnknown);
  } finally {
    tellOtherTabs(SIGNED_OUT);
  }
}

/** Reloads the page when another tab signs out or replaces the cookie, and when it returns from the browser's cache. */
export function followOtherTabs(): void {
  addEventListener("storage", ({ key }) => (key === SIGNED_OUT || key === SIGNED_IN) && location.reload());
  addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
}
