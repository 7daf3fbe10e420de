// Who is signed in, and where their key is kept.

import { GatewayClient } from "../../api/client.ts";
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

const ITEM = "countersign.key";

export const storedKey = (): string | null => sessionStorage.getItem(ITEM) ?? localStorage.getItem(ITEM);

export function storeKey(key: string, beyondThisTab: boolean): void {
  forgetKey();
  (beyondThisTab ? localStorage : sessionStorage).setItem(ITEM, key);
}

export function forgetKey(): void {
  sessionStorage.removeItem(ITEM);
  localStorage.removeItem(ITEM);
}

export async function openSession(key: string): Promise<ConsoleSession> {
  const client = new GatewayClient(new URL("..", location.href).href, key);
  const self = await client.get<ConsoleSession["self"]>("/v1/keys/self");
  if (!hasRole(self, "approver", "auditor")) {
    throw new Error("This key cannot use the console. It needs the approver, auditor or admin role.");
  }
  return { client, self, live: new Live(client), drafts: new Map() };
}
