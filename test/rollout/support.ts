// What the tests of observing share.

import { join } from "node:path";
import { expect } from "vitest";
import { chatDriver } from "../protocols/chat/driver.ts";
import { messagesDriver } from "../protocols/messages/driver.ts";
import { responsesDriver } from "../protocols/responses/driver.ts";
import { runCommand } from "../support/command.ts";

export const DRIVERS = Object.entries({ chat: chatDriver, responses: responsesDriver, messages: messagesDriver });

export const eventually = (read) => expect.poll(read, { timeout: 25_000, interval: 50 });

export const agentOf = ({ admin }, principal, profile) => admin.newKey({ principal, roles: ["agent"], profile });

/** Oldest first. They are written after the reply, so this waits for them. */
export async function receiptsOf({ admin }, principal, count) {
  const read = async () => (await admin.get(`/v1/receipts?principal=${principal}&order=oldest&limit=200`)).body.items;
  await eventually(read).toHaveLength(count);
  return read();
}

/** A stream of chat completions has a call in pieces. */
export function callsIn(driver, text, stream) {
  const calls = [];
  for (const piece of driver.read(text, stream).calls) {
    if (piece.name) calls.push(piece);
    else calls.at(-1).arguments += piece.arguments;
  }
  return calls;
}

export async function expectVerified(gateway, admin, folder) {
  const file = join(folder, "ledger.jsonl");
  await runCommand(gateway, admin, "receipts", "export", "--out", file);
  const { stdout, stderr, code } = await runCommand(
    gateway,
    admin,
    "receipts",
    "verify",
    file,
    "--jwks",
    `${gateway.url}/.well-known/jwks.json`,
  );
  expect(code, stdout + stderr).toBe(0);
}

export async function unjudged({ admin }, profile) {
  const { items = [] } = (await admin.get(`/v1/tools/unjudged?profile=${profile}`)).body;
  return Object.fromEntries(items.map(({ code, count }) => [code, count]));
}

export const functionTool = (name, properties = {}, description = undefined) => ({
  type: "function",
  function: { name, description, parameters: { type: "object", properties } },
});
