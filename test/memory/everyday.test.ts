// Everyday turns, model-written and model-labelled: what each costs, and what it sends to the provider.

import { readFileSync } from "node:fs";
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

describe("the turns of everyday.json", () => {
  const set = JSON.parse(readFileSync(new URL("everyday.json", import.meta.url), "utf8"));
  const userOfSet = async () => {
    const user = endUser(gateway);
    await agent.post("/v1/memories/batch", { ...user.scope, memories: set.store.map((content) => ({ content })) });
    return user;
  };

  test("trivial ones cost no extraction call", async () => {
    const user = endUser(gateway);
    for (const turn of set.trivial) {
      const { memory_context } = await user.chat("", replyTo("Here it is.", turn));
      expect(memory_context.memory_learning.reason, turn).toBe("trivial");
    }
  });

  test("short statements are read, though all their words may be common", async () => {
    const turns = [...set.statements, "I work late", "Bad back", "She left", "I'm in IT", "thanks vegan", "gut issues"];
    const user = endUser(gateway);
    for (const turn of turns) await user.finished(await user.chat(turn));
    expect(model.extractionRequests.map(turnOf)).toEqual(turns);
  });

  test("short answers are read with their questions", async () => {
    const user = endUser(gateway);
    for (const [question, answer] of set.answers) {
      await user.finished(await user.chat("", replyTo(question, answer)));
      const request = model.extractionRequests.at(-1);
      expect(turnOf(request)).toBe(answer);
      expect(request.body.messages[0].content).toContain(JSON.stringify(question));
    }
  });

  test("unrelated questions carry no memory, and related ones carry theirs", async () => {
    const user = await userOfSet();
    for (const turn of set.unrelated) expect((await user.ask(turn)).context.memories, turn).toEqual([]);
    for (const [turn, word] of set.related) {
      const { memories } = (await user.ask(turn)).context;
      expect(memories.map(({ content }) => content).join(), turn).toContain(word);
    }
  });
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
      .concat("okkk", "danke schön", "Hello Max", "감사합니다", "looks good, go ahead", "run the tests", "/compact")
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
    "Hi, Sam here",
    "I am Will",
    "谢谢我怀孕了",
    "Test came back positive",
    "Fix the recipe, nut allergy here",
    "Run the tests before each commit",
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
    ["Are you vegetarian?", "👍"],
    ["Any dietary needs?", "Coeliac thanks"],
    ["What do you do?", "Fix cars"],
    ["Tell me your blood type.", "O negative"],
    ["Shall I remember that?", "ok"],
    ["How is your knee?", "ok"],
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

  test.each([
    ["Do you smoke? Is there anything else?", "No", "Do you smoke?"],
    ["Which seat do you prefer?\n1. Window\n2. Aisle", "2", "Which seat do you prefer? 2. Aisle"],
    ["Pick a seat:\n\na) Window\nb) Aisle", "A", "Pick a seat: a) Window"],
    ["お酒は飲みますか。", "いいえ", "お酒は飲みますか。"],
  ])("after %j, %j goes with %j", async (said, answer, question) => {
    const user = endUser(gateway);
    await user.finished(await user.chat("", replyTo(said, answer)));
    expect(model.extractionRequests[0].body.messages[0].content).toContain(`\n${JSON.stringify(question)}\n`);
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
    "Which bank is on Wall Street?",
    "What did Columbus take with him?",
    "Does a cat have nine lives? I need to know.",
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

  test.each([
    ["Works at a clinic", "Where do I work?", "How does this work?"],
    ["Failed a drug test", "Who saw my drug test?", "Why is my test slow?"],
    ["The user's order is a sofa", "When will my order arrive?", "Sort these in order"],
    ["Has a court date", "I am nervous about court", "How big is a tennis court?"],
    ["Has a daughter called Mia", "birthday present ideas for mia", "Why is the sky called blue?"],
    ["Takes sertraline", "Is sertraline safe with wine?", "Which wine takes longest to age?"],
    ["Loves horror films", "Recommend a film", "How was film developed?"],
    [
      "Sie ist schwanger und die Familie weiß es nicht",
      "Was essen, wenn man schwanger ist?",
      "Wo ist die Post, die ich suche?",
    ],
  ])("%j enters the prompt of %j, and not that of %j", async (content, related, unrelated) => {
    const user = endUser(gateway);
    await user.remember(content);
    expect((await user.ask(related)).prompt).toContain(content);
    for (const grounding_mode of ["soft", "strict"])
      expect((await user.ask(unrelated, { grounding_mode })).prompt).not.toContain(content);
  });

  test("the turns of a stored conversation stay out of an unrelated prompt too", async () => {
    const user = endUser(gateway);
    for (const turn of ["Bot: Where is home?", "Sam: 17 Elm Street"]) await user.remember(turn, { session_id: "s" });
    expect((await user.ask("What is 17*23?")).context.memories).toEqual([]);
    expect((await user.ask("Where is my home?")).prompt).toContain("17 Elm Street");
  });

  test.each([
    ["How long should I take to boil an egg?", false],
    ["Fix my regex", false],
    ["Help me write a parser", false],
    ["Add a flag to the user service", false],
    ["Failed to compile:\n```\n// we read my config\n```", false],
    ["Donne-moi une recette", false],
    ["I changed the config", false],
    ["My tests are red", false],
    ["I sold the house", true],
    ["We broke up", true],
    ["We are back together", true],
    ["Moved to Oslo", true],
    ["Ich bin umgezogen", true],
  ])("with %j, the extraction model sees the profile, and the latest memories: %j", async (turn, shown) => {
    const user = await knownUser();
    await user.finished(await user.chat(turn));
    const [{ text }] = model.extractionRequests;
    expect(text).toContain("Name is Sam");
    expect(PRIVATE.filter((content) => text.includes(content))).toEqual(shown ? PRIVATE : []);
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
