// What the tests of observing share.

import { expect } from "vitest";
import { chatDriver } from "../protocols/chat/driver.ts";
import { messagesDriver } from "../protocols/messages/driver.ts";
import { responsesDriver } from "../protocols/responses/driver.ts";

export const DRIVERS = Object.entries({ chat: chatDriver, responses: responsesDriver, messages: messagesDriver });

export const eventually = (read) => expect.poll(read, { timeout: 25_000, interval: 50 });

export const agentOf = ({ admin }, principal, profile) => admin.newKey({ principal, roles: ["agent"], profile });

/** Oldest first. They are written after the reply, so this waits for them. */
export async function receiptsOf({ admin }, principal, count) {
  const read = async () => (await admin.get(`/v1/receipts?principal=${principal}&order=oldest&limit=200`)).body.items;
  await eventually(read).toHaveLength(count);
  return read();
}

export async function unjudged({ admin }, profile) {
  const { items = [] } = (await admin.get(`/v1/tools/unjudged?profile=${profile}`)).body;
  return Object.fromEntries(items.map(({ code, count }) => [code, count]));
}

export const functionTool = (name, properties = {}, description = undefined) => ({
  type: "function",
  function: { name, description, parameters: { type: "object", properties } },
});
