// Everyday turns, model-written and model-labelled: what each costs, and what it sends to the provider.

import { describe, expect, test } from "vitest";
import { errorReply, messageReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { endUser, eventually, fact, factsReply, script, turnOf } from "./support.ts";

const gateway = await useGateway();
const { model, agent, admin } = gateway;
const replyTo = (said: string, content: string) => ({
  messages: [
    { role: "user", content: "Help me plan" },
    { role: "assistant", content: said },
    { role: "user", content },
  ],
});

describe("learning", () => {
  test.each([
    ...[
      "ok",
      "thanks!",
      "OK, thank you so much.",
      "👍",
      "Hi there",
      "Good morning!",
      "lol",
      "go on",
      "Merci beaucoup",
      "谢谢",
    ]
      .concat("yes", "What is 17*23?", "Thanks! Who wrote Emma?", "Write a haiku about rain", "Tell me a joke")
      .map((turn) => ["Here it is.", turn]),
    ["Is there anything else?", "No, thanks"],
    ["Would you like me to shorten it?", "Yes please"],
    ["You must be diabetic. Do you take insulin?", "ok"],
  ])("after %j, %j costs no extraction call", async (said, turn) => {
    const reply = await endUser(gateway).chat("", replyTo(said, turn));
    expect(reply.memory_context.memory_learning).toEqual({ status: "skipped", reason: "trivial" });
    expect(model.extractionRequests).toEqual([]);
  });

  test.each([
    "Thanks, I'm vegan",
    "Moved to Oslo",
    "Is satay safe? Peanut allergy.",
    "Where can my daughter Mia swim?",
    "Can you always answer in French?",
    "Write in British English",
    "Soy celíaca",
    "我对花生过敏",
  ])("%j is read", async (turn) => {
    const user = endUser(gateway);
    await user.finished(await user.chat(turn));
    expect(model.extractionRequests.map(turnOf)).toEqual([turn]);
  });

  test.each([
    ["Are you allergic to peanuts?", "Yes, severely"],
    ["Do you eat meat?", "No"],
    ["Which city do you live in?", "Porto"],
    ["How many children do you have?", "3"],
    ["Shall I always use metric units?", "yes please"],
    ["¿Tienes mascotas?", "Sí"],
  ])("%j goes with the answer %j, as quoted data and without the model's other words", async (question, answer) => {
    script(model, () => factsReply(fact("The answer")));
    const user = endUser(gateway);
    await user.finished(await user.chat("", replyTo(`You own a yacht. ${question} Take your time.`, answer)));
    const [request] = model.extractionRequests;
    expect(turnOf(request)).toBe(answer);
    expect(request.body.messages[0].content).toContain(`\n${JSON.stringify(question)}\n`);
    expect(request.text).not.toContain("yacht");
    expect(await user.contents()).toEqual(["The answer"]);
  });

  test("a call is capped and counted, and one that meets the cap is not repeated", async () => {
    const calls = async () =>
      Number(/extraction_calls_total\{result="ok"\} (\d+)/.exec((await admin.get("/metrics")).text)?.[1] ?? 0);
    const before = await calls();
    script(model, () => messageReply({ content: '{"facts": [' }, { finish_reason: "length" }));
    const user = endUser(gateway);
    const job = await user.finished(await user.chat("I keep bees"));
    expect(job).toMatchObject({ status: "failed", error: expect.stringContaining("extraction_max_tokens") });
    expect(model.extractionRequests.map(({ body }) => body.max_completion_tokens)).toEqual([4096]);
    expect(await calls()).toBe(before + 1);
    expect((await admin.get("/metrics")).text).toMatch(/extraction_tokens_total\{type="input"\} [1-9]/);
  });

  test("a 400 is tried in the plain form, and then fails the job", async () => {
    script(model, () => errorReply(400, "no"));
    const user = endUser(gateway);
    expect((await user.finished(await user.chat("I keep bees"))).status).toBe("failed");
    expect(model.extractionRequests.map(({ body }) => body.max_tokens)).toEqual([undefined, 4096]);
  });

  test("a 429 is waited out for as long as it asks", async () => {
    let until: number | undefined;
    script(model, () => {
      until ??= Date.now() + 1900;
      return Date.now() < until ? errorReply(429, "wait", { "retry-after": "2" }) : factsReply(fact("Keeps bees"));
    });
    const user = endUser(gateway);
    await user.chat("I keep bees");
    await eventually(async () => expect(await user.contents()).toEqual(["Keeps bees"]));
    expect(model.extractionRequests).toHaveLength(2);
  });
});

describe("recall", () => {
  const PRIVATE = ["Takes sertraline every day", "Lives at 17 Elm Street", "Is going through a divorce"];
  const knownUser = async () => {
    const user = endUser(gateway);
    const memories = [...PRIVATE.map((content) => ({ content })), { content: "Name is Sam", profile_key: "name" }];
    await agent.post("/v1/memories/batch", { ...user.scope, memories });
    return user;
  };

  test.each([
    "What is 17*23?",
    "How long does it take to boil an egg?",
    "What do you know about Paris?",
    "Do you remember the capital of Peru?",
    "What did I say about Rust?",
    "How much memory does Redis need?",
    "Fix my regex",
    "thanks!",
  ])("%j carries the profile alone", async (turn) => {
    const { context, prompt } = await (await knownUser()).ask(turn);
    expect(context.memories).toEqual([]);
    expect(prompt).toContain("Name is Sam");
    expect(prompt).not.toMatch(/sertraline|Elm|divorce/);
  });

  test.each([
    "What do you know about me?",
    "what do you remember",
    "What are my preferences?",
    "What have I told you so far?",
    "Remind me where we left off.",
    "¿Qué sabes de mí?",
  ])("%j gets the latest memories", async (turn) => {
    const { context } = await (await knownUser()).ask(turn);
    expect(context.memories.map(({ content }) => content)).toEqual(PRIVATE.toReversed());
  });

  test("an unrelated question carries the profile alone to the extraction model too", async () => {
    script(model, () => factsReply());
    const user = await knownUser();
    await user.finished(await user.chat("How long should I take to boil an egg?"));
    expect(model.extractionRequests[0].text).toContain("Name is Sam");
    expect(model.extractionRequests[0].text).not.toMatch(/sertraline|Elm|divorce/);
  });

  test("equal memories enter a prompt once, and leave their places to others", async () => {
    const user = endUser(gateway);
    const memories = ["Grows tea in the garden behind the house", ...Array(11).fill("Drinks tea")].map((content) => ({
      content,
    }));
    await agent.post("/v1/memories/batch", { ...user.scope, memories });
    const { context } = await user.ask("Which tea?");
    expect(context.memories.map(({ content }) => content)).toEqual(["Drinks tea", memories[0].content]);
  });

  test.each([
    ["My name & allergy", ["supported", "no_evidence"]],
    ["My name at Marks & Spencer", ["no_evidence"]],
  ])("%j has the facets %j", async (query, statuses) => {
    const { grounding } = await (await knownUser()).search(query);
    expect(grounding.facets.map(({ status }) => status)).toEqual(statuses);
  });
});
