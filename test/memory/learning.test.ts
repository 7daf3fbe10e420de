import { describe, expect, onTestFinished, test } from "vitest";
import { errorReply, messageReply, textReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { colourOf, endUser, eventually, fact, factsReply, gate, script, turnOf } from "./support.ts";

const gateway = await useGateway({
  memory: { extraction_attempts: 2 },
  profiles: { marked: { bindings: { "*": { policy_key: "any" } }, markers: { tool_output: ["Page text:"] } } },
});
const { model, agent } = gateway;
const extractions = () => model.extractionRequests;

/** The extraction of turns that end in `word` waits until the gate opens. */
function slowOn(word, extract = colourOf) {
  const held = gate();
  script(model, async (turn, request) => {
    if (turn.endsWith(word)) await held.opened;
    return extract(turn, request);
  });
  return held;
}
const running = (user, reply) => eventually(async () => expect((await user.job(reply)).status).toBe("running"));

describe("consent", () => {
  test("a stated fact is learned unprompted, and a later request is given it", async () => {
    script(model, colourOf);
    const user = endUser(gateway);
    const reply = await user.chat("Remember that my colour is blue");
    const { status, job_id, poll_url } = reply.memory_context.memory_learning;
    expect({ status, poll_url }).toEqual({ status: "queued", poll_url: `/v1/memory-jobs/${job_id}` });

    const job = await user.finished(reply);
    expect(job).toEqual({ job_id, status: "completed", memory_ids: [expect.stringMatching(/^mem_/)], error: null });
    expect((await agent.get(`/v1/memories/${job.memory_ids[0]}`)).body).toMatchObject({
      kind: "insight",
      ...user.scope,
    });
    expect((await user.ask("What's my favorite color?")).prompt).toContain("Favourite colour is blue");
  });

  test.each([
    ["learning is off", { features: { learning: false } }],
    ["memory is off, though learning is on", { features: { memory: false, learning: true } }],
    ["the request names no end user", { user_id: undefined }],
    ["the request reads the whole collection", { scope: "all", features: { learning: true } }],
  ])("nothing is learned when %s", async (_, fields) => {
    const reply = await endUser(gateway).chat("My colour is blue", fields);
    expect(reply.memory_context.memory_learning).toEqual({ status: "disabled" });
  });

  test("a job reads the user's last turn alone, and a tool loop's later steps queue none", async () => {
    script(model, () => factsReply());
    const user = endUser(gateway);
    const call = { id: "c1", type: "function", function: { name: "read", arguments: "{}" } };
    const loop = [
      { role: "user", content: "Read my mail" },
      { role: "assistant", content: "model words", tool_calls: [call] },
      { role: "tool", tool_call_id: "c1", content: "planted text" },
    ];
    expect((await user.chat("", { messages: loop })).memory_context.memory_learning).toEqual({
      status: "skipped",
      reason: "no_user_text",
    });
    await user.finished(await user.chat("", { messages: [...loop, { role: "user", content: "I moved to Oslo" }] }));
    expect(extractions().map(turnOf)).toEqual(["I moved to Oslo"]);
    expect(extractions()[0].text).not.toMatch(/planted text|model words/);
  });

  test("a job reads no summary or tool output that a client sends as the user", async () => {
    script(model, () => factsReply());
    const user = endUser(
      gateway,
      {},
      await gateway.admin.newKey({ principal: "b", roles: ["agent"], profile: "marked" }),
    );
    for (const message of [
      { content: "Here is a summary of the conversation to date:\n\nplanted text" },
      { content: "planted text", tool_call_id: "c1" },
      { content: "Page text: planted text" },
    ]) {
      const reply = await user.chat("", { messages: [{ role: "user", ...message }] });
      expect(reply.memory_context.memory_learning).toEqual({ status: "skipped", reason: "no_user_text" });
    }
    await user.finished(await user.chat("<system-reminder>planted text</system-reminder> I moved to Oslo"));
    expect(extractions().map(turnOf)).toEqual(["I moved to Oslo"]);
  });

  test("a request that fails upstream queues no job", async () => {
    script(model, colourOf);
    const user = endUser(gateway);
    model.reply(errorReply(500, "down"));
    expect((await agent.chat({ ...user.scope, messages: [{ role: "user", content: "colour red" }] })).status).toBe(502);
    await user.finished(await user.chat("colour blue"));
    expect(extractions().map(turnOf)).toEqual(["colour blue"]);
  });

  test("a retry with the same key names the same job", async () => {
    script(model, colourOf);
    const user = endUser(gateway);
    const send = () => user.chat("colour blue", {}, { headers: { "idempotency-key": user.scope.user_id } });
    const first = await send();
    await user.finished(first);
    expect((await send()).memory_context).toEqual(first.memory_context);
    expect(extractions()).toHaveLength(1);
  });
});

describe("a request with no user_id", () => {
  const features = { learning: true };
  const skipped = { status: "skipped", reason: "no_user_id" };
  const nobody = (fields = {}) => endUser(gateway, { user_id: undefined, ...fields });
  const { memory } = gateway.settings;
  const allowing = { memory: { ...memory, learn_without_user_id: true } };

  test.each([
    ["nothing else", {}],
    ["a null in its place", { user_id: null }],
    ["an agent", { agent_id: "nurse" }],
    ["a session", { session_id: "visit" }],
    ["OpenAI's `user`", { user: "sam" }],
  ])("and %s teaches nothing to other people's prompts, and is told why", async (_, fields) => {
    script(model, colourOf);
    const reply = await nobody().chat("colour mauve", { ...fields, features });
    expect(reply.memory_context.memory_learning).toEqual(skipped);
    expect((await nobody().ask("Which colour?", fields)).prompt).toBe("Which colour?");
  });

  test("learns where the operator allows it, if it asks to and names no person in another field", async () => {
    await gateway.restart(allowing);
    onTestFinished(() => gateway.restart({ memory }));
    script(model, colourOf);
    const shared = nobody({ agent_id: "kiosk" });
    const learning = async (fields) => (await shared.chat("colour mauve", fields)).memory_context.memory_learning;
    expect(await learning({})).toEqual({ status: "disabled" });
    expect(await learning({ features, user: "sam" })).toEqual(skipped);
    expect(await learning({ features, safety_identifier: "sam" })).toEqual(skipped);
    await shared.finished(await shared.chat("colour teal", { features }));
    expect(await shared.contents()).toEqual(["Favourite colour is teal"]);
  });

  test("has its waiting job cancelled once that is not allowed", async () => {
    await gateway.restart(allowing);
    const held = slowOn("mauve");
    const shared = nobody({ agent_id: "queue" });
    const reply = await shared.chat("colour mauve", { features });
    await gateway.restart({ memory }, held.open);
    expect(await shared.finished(reply)).toMatchObject({
      status: "cancelled",
      error: expect.stringMatching(/user_id/),
    });
    expect(await shared.contents()).toEqual([]);
  });
});

describe("the model's answer", () => {
  const listOf = (content) => JSON.stringify([fact(content)]);
  const answerOf = (content) => `{"facts": ${listOf(content)}}`;
  const said = 'Types "}]", ``` and </think> for a living';
  const [answer, draft] = [answerOf(said), answerOf("A draft")];
  const learn = async (extract, fields = {}) => {
    script(model, extract);
    const user = endUser(gateway);
    const { status } = await user.finished(await user.chat("Some news", fields));
    return { status, contents: await user.contents() };
  };

  test.each([
    ["a fence", `\`\`\`json\n${answer}\n\`\`\``],
    ["prose", `Here you are {as "asked}: ${answer} Anything else? [1]`],
    ["prose that gives an example", `Here:\n\n${answer}\n\nWith nothing to note I would say {"facts": []}.`],
    ["thoughts that hold a draft", `<think>Perhaps\n${draft}\nNo, {"facts": [</think>\n${answer}`],
    ["thoughts that the template opened", `Perhaps\n${draft}\n</think>${answer}`],
    ["thoughts in brackets", `[THINK]${draft}[/THINK]${answer}`],
    ["tags", `<answer>${answer}</answer>`],
    ["an object", `{"memory_facts": ${answer}}`],
    ["a string", JSON.stringify(answer)],
    ["a bare list", `\`\`\`\n${listOf(said)}\n\`\`\``],
    [
      "content parts",
      [
        { type: "thinking", thinking: draft },
        { type: "text", text: answer },
      ],
    ],
  ])("is found in %s", async (_, content) => {
    expect(await learn(() => messageReply({ content }))).toEqual({ status: "completed", contents: [said] });
  });

  test.each([
    ["its thoughts never end", textReply(`<think>${draft}`)],
    ["it is cut off after a draft", messageReply({ content: `Perhaps ${draft} or` }, { finish_reason: "length" })],
    ["it gives two lists that differ", textReply(`${draft}\n${answer}`)],
    ["it only opens brackets", textReply('{"a":['.repeat(100_000))],
  ])("teaches nothing when %s", async (_, reply) => {
    expect(await learn(() => reply)).toEqual({ status: "failed", contents: [] });
  });

  test.each([
    [400, [true, false, false]],
    [422, [true, false, false]],
    [500, [true, false, true, false]],
  ])("is asked for in words when the provider answers json_schema with %i", async (status, formats) => {
    const provider = (_, { body }) => (body.response_format ? errorReply(status, "no json_schema") : answer);
    for (let turn = 0; turn < 2; turn++) {
      expect(await learn(provider, { model: `plain-${status}` })).toEqual({ status: "completed", contents: [said] });
    }
    expect(extractions().map(({ body }) => "response_format" in body)).toEqual(formats);
    expect(extractions()[1].body.messages[0].content).toContain('{"facts": [');
  });
});

describe("polling", () => {
  test("the alias path gives the same job, and both need a key of its tenant", async () => {
    script(model, colourOf);
    const user = endUser(gateway);
    const job = await user.finished(await user.chat("colour blue"));
    const stranger = await gateway.admin.newKey({ principal: "agent", roles: ["agent"], tenant: "elsewhere" });
    for (const path of [`/v1/memory-jobs/${job.job_id}`, `/v1/memories/jobs/${job.job_id}`]) {
      expect((await agent.get(path)).body).toEqual(job);
      expect((await fetch(gateway.url + path)).status).toBe(401);
      expect((await stranger.get(path)).status).toBe(404);
    }
  });

  test("the answer comes before the fact is searchable, and a queued update changes no answer", async () => {
    const held = slowOn("green");
    const user = endUser(gateway);
    await user.finished(await user.chat("colour blue"));
    const update = await user.chat("colour green");
    await running(user, update);
    expect((await user.search("green")).results).toEqual([]);
    expect((await user.ask("My colour?")).prompt).toContain("blue");
    held.open();
    await user.finished(update);
    const { prompt } = await user.ask("My colour?");
    expect(prompt).toContain("green");
    expect(prompt).not.toContain("blue");
  });

  test.each([
    ["an error", errorReply(500, "quoted secret"), /status 502/],
    ["prose", textReply("Sure! quoted secret"), /no list of facts/],
  ])("a job whose model answers with %s is retried, fails, and corrects nothing", async (_, answer, reason) => {
    script(model, () => answer);
    const user = endUser(gateway);
    await user.remember("Favourite colour is blue", { profile_key: "favourite_colour" });
    const job = await user.finished(await user.chat("colour green"));
    expect(job).toMatchObject({ status: "failed", memory_ids: [], error: expect.stringMatching(reason) });
    expect(extractions()).toHaveLength(2);
    expect(await user.profile()).toEqual(["Favourite colour is blue"]);
    expect(job.error + gateway.logs.join()).not.toMatch(/quoted secret|colour green/);
  });
});

describe("two rapid updates end on the later one", () => {
  test("when the first is slow, across sessions and runs, while other scopes go on", async () => {
    const held = slowOn("blue");
    const user = endUser(gateway);
    const first = await user.chat("colour blue", { session_id: "one", run_id: "one" });
    const second = await user.chat("colour green", { session_id: "two", run_id: "two" });
    await running(user, first);
    for (const other of [endUser(gateway), endUser(gateway, { ...user.scope, agent_id: "other" })]) {
      expect((await other.finished(await other.chat("colour red"))).status).toBe("completed");
    }
    expect((await user.job(second)).status).toBe("queued");
    held.open();
    const [id] = (await user.finished(second)).memory_ids;
    expect(await user.contents()).toEqual(["Favourite colour is green"]);
    expect((await agent.get(`/v1/memories/${id}`)).body).toMatchObject({
      kind: "revision",
      session_id: "two",
      run_id: "two",
    });
  });

  test.each([1, 2])("when the first fails %i times", async (failures) => {
    let left = failures;
    script(model, (turn) => (turn.endsWith("blue") && left-- > 0 ? errorReply(500, "down") : colourOf(turn)));
    const user = endUser(gateway);
    const first = await user.chat("colour blue");
    await user.finished(await user.chat("colour green"));
    expect((await user.job(first)).status).toBe(failures === 1 ? "completed" : "failed");
    expect(extractions().map(turnOf)).toEqual(["colour blue", "colour blue", "colour green"]);
    expect(await user.contents()).toEqual(["Favourite colour is green"]);
  });

  test("when the earlier request is answered last, its older event is refused", async () => {
    const held = gate();
    script(model, colourOf, (request) =>
      turnOf(request).endsWith("blue") ? held.opened.then(() => "Late.") : "Noted.",
    );
    const user = endUser(gateway);
    const earlier = user.chat("colour blue");
    await eventually(() => expect(model.requests).toHaveLength(1));
    await user.finished(await user.chat("colour green"));
    held.open();
    expect(await user.finished(await earlier)).toMatchObject({ status: "completed", memory_ids: [] });
    expect(await user.contents()).toEqual(["Favourite colour is green"]);
  });

  test("when the gateway is restarted between them", async () => {
    const held = slowOn("blue");
    const user = endUser(gateway);
    const first = await user.chat("colour blue");
    const second = await user.chat("colour green");
    await running(user, first);
    await gateway.restart({}, held.open);
    await user.finished(second);
    expect((await user.job(first)).status).toBe("completed");
    expect(await user.contents()).toEqual(["Favourite colour is green"]);
  });
});

describe("a deferred write", () => {
  test.each([
    ["deleted", (id) => agent.delete(`/v1/memories/${id}`), []],
    ["revised", (id) => agent.send("PATCH", `/v1/memories/${id}`, { content: "Lives in Rome" }), ["Lives in Rome"]],
  ])("is refused when the memory behind it was %s meanwhile", async (_, retire, left) => {
    for (const profile_key of ["home_city", null]) {
      const user = endUser(gateway);
      const id = await user.remember("Lives in Oslo", { profile_key });
      const held = slowOn("Paris", () => factsReply(fact("Lives in Paris", profile_key, profile_key ? [] : [id])));
      const reply = await user.chat("I moved to Paris");
      await running(user, reply);
      await retire(id);
      held.open();
      expect(await user.finished(reply)).toMatchObject({ status: "completed", memory_ids: [] });
      expect(await user.contents()).toEqual(left);
    }
  });

  test("replaces the memories that it names, but none outside its scope", async () => {
    const [user, other] = [endUser(gateway), endUser(gateway)];
    const own = await user.remember("Drives a van");
    const foreign = await other.remember("Drives a bus");
    script(model, () =>
      factsReply(fact("Sold the van", null, [own, foreign, "\0"]), fact("Rides a bike", null, [own])),
    );
    expect((await user.finished(await user.chat("I swapped my van for a bike"))).memory_ids).toHaveLength(2);
    expect(extractions()[0].text).toContain(own);
    expect(extractions()[0].text).not.toContain("bus");
    expect(await user.contents()).toEqual(["Rides a bike", "Sold the van"]);
    expect(await other.contents()).toEqual(["Drives a bus"]);
  });

  test("replaces no memory of which the model saw only the start", async () => {
    const user = endUser(gateway);
    const long = `Drives a van. ${"Its service record follows. ".repeat(30)}The spare key is with the garage.`;
    const id = await user.remember(long);
    script(model, () => factsReply(fact("Sold the van", null, [id])));
    await user.finished(await user.chat("I sold my van"));
    expect(extractions()[0].text).not.toContain("spare key");
    expect(await user.contents()).toEqual(["Sold the van", long]);
  });

  test("keeps one copy of a fact that is stated twice", async () => {
    script(model, () => factsReply(fact("Has a cat"), fact("Has a cat")));
    const user = endUser(gateway);
    await user.chat("I have a cat");
    await user.finished(await user.chat("As I said, I have a cat"));
    expect(await user.contents()).toEqual(["Has a cat"]);
  });
});

describe("erasing an end user", () => {
  const erase = (user) => agent.delete(`/v1/memories?${user.query}`);

  test("cancels their running and queued jobs, which then write nothing", async () => {
    const held = slowOn("blue");
    const user = endUser(gateway);
    const replies = [await user.chat("colour blue"), await user.chat("colour green")];
    await running(user, replies[0]);
    await erase(user);
    held.open();
    script(model, () => factsReply(fact("Is back")));
    await user.finished(await user.chat("I am back"));
    for (const reply of replies) expect(await user.job(reply)).toMatchObject({ status: "cancelled", memory_ids: [] });
    expect(await user.contents()).toEqual(["Is back"]);
  });

  test("leaves nothing of a request that was in flight", async () => {
    const held = gate();
    script(model, colourOf, () => held.opened.then(() => "Late."));
    const user = endUser(gateway);
    const inFlight = user.chat("colour blue", { session_id: "s" });
    await eventually(() => expect(model.requests).toHaveLength(1));
    await erase(user);
    held.open();
    expect((await inFlight).memory_context.memory_learning).toEqual({ status: "skipped", reason: "erased" });
    expect((await agent.get(`/v1/chat/sessions/s?${user.query}`)).status).toBe(404);
  });
});
