import { readFileSync } from "node:fs";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { ChatOpenAI } from "@langchain/openai";
import { OpenAIChatCompletionsModel } from "@openai/agents";
import OpenAI from "openai";
import { describe, expect, test, vi } from "vitest";
import { packagePath } from "../src/base/package.ts";
import { toolCall } from "../src/testing/script.ts";
import { setupOf, useGatewayFor, variablesOf } from "./support/connect.ts";
import { useOnly } from "./support/loopback.ts";
import { DONE, GAVE_UP } from "./support/provider.ts";

const [CHAT, RESPONSES, MESSAGES] = ["/v1/chat/completions", "/v1/responses", "/v1/messages"];
const [GPT, CLAUDE] = ["gpt-5.5", "claude-sonnet-4-6"];
/** A recipe, the route that it must use, and its model, which is made late since it reads the variables. */
const CASES = [
  ["openai", RESPONSES, () => GPT],
  ["openai-chat", CHAT, () => GPT],
  ["agents", RESPONSES, () => GPT],
  ["agents", CHAT, () => new OpenAIChatCompletionsModel(new OpenAI(), GPT)],
  ["ai-sdk", RESPONSES, () => createOpenAI()(GPT)],
  ["ai-sdk", CHAT, () => createOpenAI().chat(GPT)],
  ["ai-sdk", MESSAGES, () => createAnthropic()(CLAUDE)],
  ["anthropic", MESSAGES, () => CLAUDE],
  ["langchain", RESPONSES, () => `openai:${GPT}`],
  ["langchain", CHAT, () => new ChatOpenAI({ model: GPT, __includeRawResponse: true })],
  ["langchain", MESSAGES, () => `anthropic:${CLAUDE}`],
];
const RECIPES = [...new Set(CASES.map(([recipe]) => recipe))];
const clientOf = (recipe) => recipe.replace(/-chat$/, "");
const CLIENTS = [...new Set(RECIPES.map(clientOf))];

const REFUND = "Refund 250";
const callFor = (said) => (said.includes(REFUND) ? toolCall("issue_refund", { amount: 250 }) : undefined);
const callAfter = (refusal) => (refusal.includes("<= 100") ? toolCall("issue_refund", { amount: 100 }) : undefined);
const { gateway, openTenant } = await useGatewayFor(CLIENTS, callFor, callAfter);
const setups = Object.fromEntries(
  await Promise.all(CLIENTS.map(async (name) => [name, await setupOf(name, gateway.url)])),
);

useOnly(gateway);

test.each(RECIPES)("the recipe %s is in the docs as it runs here", (recipe) => {
  const read = (path) => readFileSync(packagePath(path), "utf8");
  expect(read("docs/clients.md")).toContain(read(`clients/recipes/${recipe}.js`));
});

describe.each(CASES)("%s on %s", (recipe, path, newModel) => {
  const client = clientOf(recipe);
  /** On the other protocols, LangChain drops the fields of a reply that it does not know. */
  const hasCalls = client !== "langchain" || path === CHAT;
  const withCalls = (...calls) => (hasCalls ? { calls } : {});

  describe.each(["unstreamed", "streamed"])("%s", (way) => {
    async function open(variant) {
      const tenant = await openTenant(client, variant);
      const variables = await variablesOf(setups[client], tenant.key);
      for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
      const [ran, pieces] = [[], []];
      const { assistant } = await import(`./recipes/${recipe}.js`);
      const refund = ({ amount }) => {
        ran.push(amount);
        return "refunded";
      };
      const onText = way === "streamed" ? (piece) => pieces.push(piece) : undefined;
      const ask = assistant(newModel(), refund);
      const say = (prompt) => ask(prompt, onText);
      const sayWithNoHistory = (prompt) => assistant(newModel(), refund)(prompt, onText);
      return { ...tenant, ran, pieces, say, sayWithNoHistory };
    }

    test("runs an allowed call once, and reaches its receipt", async () => {
      const { ran, pieces, say, approver } = await open("allowed");
      const reply = await say(REFUND);
      const { items } = (await approver.get("/v1/receipts")).body;
      expect(items).toMatchObject([{ verdict: "ACT" }]);
      const call = { name: "issue_refund", verdict: "ACT", withheld: false, receipt_id: items[0].id };
      expect(reply).toMatchObject({ text: DONE, ...withCalls(call) });
      expect(ran).toEqual([250]);
      expect(pieces.filter(Boolean)).toEqual(way === "streamed" ? ["That", " is", " done."] : []);
      expect(gateway.model.requests.map((request) => request.path.split("?")[0])).toEqual([path, path]);
    });

    test("runs a call that is approved while its request waits", async () => {
      const { ran, say, pending, vote } = await open("held");
      const saying = say(REFUND);
      const { id } = await Promise.race([saying, pending()]);
      expect(ran).toEqual([]);
      await vote("approve");
      expect(await saying).toMatchObject({ text: DONE, ...withCalls({ hold_id: id, withheld: false }) });
      expect(ran).toEqual([250]);
    });

    test.each([
      ["the conversation goes on", "say"],
      ["the request is sent again", "sayWithNoHistory"],
    ])("runs a held call once, when %s after its approval", async (_when, how) => {
      const { ran, [how]: say, pending, vote } = await open("heldAtOnce");
      const reply = await say(REFUND);
      const { id } = await pending();
      const held = {
        text: expect.stringContaining(`is pending (hold ${id})`),
        ...withCalls({ verdict: "ASK", hold_id: id, withheld: true }),
      };
      expect(reply).toMatchObject(held);
      expect(await say(REFUND)).toMatchObject(held);
      await vote("approve");
      expect(ran).toEqual([]);
      expect(await say(REFUND)).toMatchObject({ text: DONE, ...withCalls({ hold_id: id, withheld: false }) });
      const heldAgain = { text: expect.stringContaining("is pending"), ...withCalls({ withheld: true }) };
      expect(await say(REFUND)).toMatchObject(heldAgain);
      expect(ran).toEqual([250]);
    });

    test("runs the call that the model makes in the place of a refused one, and takes another turn", async () => {
      const { ran, say } = await open("limited");
      expect(await say(REFUND)).toMatchObject(withCalls({ withheld: true }, { withheld: false, retry: 1 }));
      expect((await say("Thank you")).text).toBe(DONE);
      expect(ran).toEqual([100]);
    });

    test("never runs a denied call, finishes its turn, and takes another", async () => {
      const { ran, say, vote } = await open("held");
      const [{ text }] = await Promise.all([say(REFUND), vote("deny")]);
      expect(text).toContain(GAVE_UP);
      expect((await say("Thank you")).text).toBe(DONE);
      expect(ran).toEqual([]);
    });

    test.each([
      ["blocked", GAVE_UP],
      ["blockedWithNoRetry", "is blocked"],
    ])("never runs a call that is %s, finishes its turn, and takes another", async (variant, words) => {
      const { ran, say, approver } = await open(variant);
      const blocked = { text: expect.stringContaining(words), ...withCalls({ verdict: "BLOCK", withheld: true }) };
      expect(await say(REFUND)).toMatchObject(blocked);
      const [{ id, call_digest }] = (await approver.get("/v1/approvals?status=blocked")).body.items;
      expect((await approver.post(`/v1/approvals/${id}/votes`, { decision: "approve", call_digest })).status).toBe(409);
      expect(await say(REFUND)).toMatchObject(blocked);
      expect((await say("Thank you")).text).toBe(DONE);
      expect(ran).toEqual([]);
    });
  });
});

test("openai's stream helper throws the gateway's own error when the provider breaks off", async () => {
  const { key } = await openTenant("openai", "allowed");
  const response = { id: "resp_1", object: "response", status: "in_progress", output: [] };
  gateway.model.reply({ events: [{ type: "response.created", sequence_number: 0, response }] });
  const { responses } = new OpenAI({ baseURL: `${gateway.url}/v1`, apiKey: key });
  await expect(responses.stream({ model: GPT, input: REFUND }).finalResponse()).rejects.toMatchObject({
    code: "upstream_failed",
  });
});
