import { afterEach, expect, test, vi } from "vitest";
import { errorReply } from "../../src/testing/script.ts";
import { startLayer } from "./layer.ts";

const { model, upstream } = await startLayer();
afterEach(() => vi.unstubAllEnvs());

test("the gateway's own client uses the upstream's address and key, and no OPENAI_ variable", async () => {
  vi.stubEnv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1");
  for (const name of ["OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"]) vi.stubEnv(name, "stray");
  vi.stubEnv("OPENAI_CUSTOM_HEADERS", "x-stray: stray");
  model.embed = (text) => [text.length, 0.5];

  const { client, model: name } = await upstream.client("embedder");
  const { data } = await client.embeddings.create({ model: name, input: ["a", "bcd"] });
  expect(data.flatMap(({ embedding }) => embedding)).toEqual([1, 0.5, 3, 0.5]);
  expect(model.embeddingRequests[0].headers.authorization).toBe("Bearer sk-upstream-secret");
  expect(JSON.stringify(model.embeddingRequests[0].headers)).not.toContain("stray");
});

test("its errors keep the status and leave out the provider's words, which may quote a prompt", async () => {
  model.reply(errorReply(400, "cannot read: my private prompt"));
  const { client } = await upstream.client("m");
  await expect(client.chat.completions.create({ model: "m", messages: [] })).rejects.toMatchObject({
    status: 400,
    message: "400 The upstream answered 400.",
  });
});

test("it can be aborted", async () => {
  const controller = new AbortController();
  model.reply(() => {
    controller.abort();
    return { end: "hang" };
  });
  const { client } = await upstream.client("m");
  await expect(
    client.chat.completions.create({ model: "m", messages: [] }, { signal: controller.signal }),
  ).rejects.toThrow("aborted");
  expect(await model.requests.at(-1).finished).toBe(false);
});
