import { randomUUID } from "node:crypto";
import { describe, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { endUser, eventually, gate } from "./support.ts";

const gateway = await useGateway();
const { agent, model } = gateway;

const erase = (user) => agent.delete(`/v1/memories?${user.query}`);
const remove = (_, id) => agent.delete(`/v1/memories/${id}`);

function keyed(user, content, more = {}) {
  const body = { ...user.scope, messages: [{ role: "user", content }], features: { learning: false }, ...more };
  const headers = { "idempotency-key": randomUUID() };
  return () => agent.chat(body, { headers });
}

/** Sends, and runs `meanwhile` while the model is answering. */
async function during(send, meanwhile) {
  const held = gate();
  model.respond = () => held.opened.then(() => "Late.");
  const sending = send();
  await eventually(() => expect(model.requests).toHaveLength(1));
  await meanwhile();
  held.open();
  return sending;
}

async function expectSpent(send) {
  const { status, body, text } = await send();
  expect([status, body.error?.code]).toEqual([409, "idempotency_spent"]);
  expect(text).not.toContain("diary");
  expect(model.requests).toHaveLength(1);
}

describe.each([
  ["its end user is erased", erase],
  ["it is deleted", remove],
])("another caller's stored reply that quotes a memory is gone when %s", (_, forget) => {
  test.each(["afterwards", "meanwhile"])("%s", async (when) => {
    const owner = endUser(gateway);
    const id = await owner.remember("Secret diary");
    const send = keyed(endUser(gateway), "secret diary", { scope: "all" });
    const first = await during(send, () => when === "meanwhile" && forget(owner, id));
    expect(first.text).toContain("Secret diary");
    if (when === "afterwards") await forget(owner, id);
    await expectSpent(send);
  });
});

test("a reply that quotes an earlier version replays until the memory is deleted", async () => {
  const user = endUser(gateway);
  const id = await user.remember("Secret diary");
  const send = keyed(user, "secret diary");
  const first = await send();
  const revision = await agent.send("PATCH", `/v1/memories/${id}`, { content: "Other" });
  const bystander = endUser(gateway);
  await bystander.remember("Unrelated");
  await erase(bystander);
  expect((await send()).text).toBe(first.text);
  await remove(user, revision.body.id);
  await expectSpent(send);
});

test("the reply to an end user who is erased meanwhile is not kept, though it quotes no memory", async () => {
  const user = endUser(gateway);
  const send = keyed(user, "Read my diary");
  await during(send, () => erase(user));
  await expectSpent(send);
});
