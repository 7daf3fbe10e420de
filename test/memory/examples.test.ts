// Memory as people first use it: from Python's `openai` and `requests`, and from curl.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../src/base/package.ts";
import { useGateway } from "../support/gateway.ts";
import { program, pythonWith } from "../support/needs.ts";
import { colourOf, endUser, script } from "./support.ts";

const python = pythonWith("openai", "requests");
const curl = program("curl");
const gateway = await useGateway();
const collection_id = (await gateway.admin.post("/v1/collections", { name: "examples" })).body.id;
const user = endUser(gateway, { collection_id, user_id: "user-123" });
await user.remember("Discussed a preference for night trains");
await user.remember("Wants a warm tone", { profile_key: "style.tone" });

// The model answers with the system messages that it was sent, so the output shows what memory supplied.
script(gateway.model, colourOf, ({ body }) =>
  body.messages.flatMap(({ role, content }) => (role === "system" ? content : [])).join("\n"),
);

const env = { GATEWAY_URL: gateway.url, GATEWAY_KEY: gateway.agent.key, COLLECTION_ID: collection_id };
const run = async (file, ...args) => (await promisify(execFile)(file, args, { env })).stdout;
const example = (name, ...args) => run(python, packagePath(`test/memory/examples/${name}`), ...args);

describe.skipIf(!python)("Python", () => {
  test("the stock client gets a reply that draws on earlier conversations", async () => {
    expect(await example("client.py")).toMatch(/Be helpful.*night trains/s);
  });

  test("the stock client streams", async () => {
    const output = await example("client.py", "stream");
    expect(output).toContain("warm tone");
    expect(output).not.toContain("night trains");
  });

  test("requests teaches a fact, polls its job and gets the fact back", async () => {
    expect(await example("learn.py")).toContain("Favourite colour is blue");
  });
});

test.skipIf(!curl)("curl gets a reply with the memories that it used", async () => {
  const body = {
    model: "gpt-5-nano",
    collection_id,
    user_id: "user-123",
    messages: [{ role: "user", content: "What are my preferences?" }],
    features: { memory: true, learning: false },
  };
  const headers = ["-H", `Authorization: Bearer ${gateway.agent.key}`, "-H", "Content-Type: application/json"];
  const output = await run(
    curl,
    "-X",
    "POST",
    `${gateway.url}/v1/chat/completions`,
    ...headers,
    "-d",
    JSON.stringify(body, null, 2),
  );
  expect(JSON.parse(output).memory_context.memories).toMatchObject([
    { content: expect.stringContaining("night trains") },
  ]);
});
