import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { runs } from "../support/runs.ts";
import { endUser, fact, factsReply, script } from "./support.ts";

// So that the property below also learns in scopes with no end user.
const gateway = await useGateway({ memory: { learn_without_user_id: true } });
const { agent, admin, model } = gateway;
const stranger = await admin.newKey({ principal: "agent", roles: ["agent"], tenant: "elsewhere" });
const newCollection = async (owner = admin) => (await owner.post("/v1/collections", { name: "notes" })).body.id;
const patch = (id, body, client = agent) => client.send("PATCH", `/v1/memories/${id}`, body);

describe("storing", () => {
  test("a memory is searchable at once, and comes back as it was written", async () => {
    const user = endUser(gateway);
    await user.search("warm the scope");
    const given = { content: "Café \0 crème \ud83d", metadata: { "\0": [1] }, occurred_at: "1969-05-08T11:56:00.123Z" };
    const id = await user.remember(given.content, given);
    expect(id).toMatch(/^mem_[0-9a-f]{32}$/);
    expect((await agent.get(`/v1/memories/${id}`)).body).toMatchObject({
      ...given,
      kind: "episode",
      status: "current",
    });
    expect((await user.search("cafe")).results).toMatchObject([
      { memory_id: id, content: given.content, occurred_at: given.occurred_at },
    ]);
  });

  test("entity_id is another name for user_id", async () => {
    const user = endUser(gateway);
    await agent.post("/v1/memories", { content: "By entity", entity_id: user.scope.user_id });
    expect(await user.contents()).toEqual(["By entity"]);
  });

  test("a batch keeps its order, takes shared scope fields, and is listed by pages", async () => {
    const user = endUser(gateway);
    const memories = Array.from({ length: 1000 }, (_, n) => ({ content: `Note ${n}` }));
    const { memory_ids } = (await agent.post("/v1/memories/batch", { ...user.scope, memories })).body;
    const first = (await agent.get(`/v1/memories?${user.query}&limit=600`)).body;
    const rest = (await agent.get(`/v1/memories?${user.query}&limit=600&cursor=${first.next_cursor}`)).body;
    expect([...first.items, ...rest.items].reverse()).toMatchObject(
      memories.map((each, n) => ({ ...each, id: memory_ids[n] })),
    );
    expect(rest.next_cursor).toBeNull();
    expect((await user.search("note 777")).results[0].memory_id).toBe(memory_ids[777]);
  });

  test("a batch with one bad memory stores none", async () => {
    const user = endUser(gateway);
    const memories = [{ content: "Fine" }, { content: "Lost", collection_id: "col_unknown" }];
    expect((await agent.post("/v1/memories/batch", { ...user.scope, memories })).status).toBe(404);
    expect(await user.contents()).toEqual([]);
  });

  test.each([
    [{ content: " " }, 422, /\/content: must be text/],
    [{ content: "x".repeat(32_001) }, 422, /32,000/],
    [{ content: "x", kind: "dream" }, 422, /episode, insight, revision/],
    [{ content: "x", occurred_at: "yesterday" }, 422, /occurred_at/],
    [{ content: "x", occurred_at: "2024-02-31T10:00:00Z" }, 422, /occurred_at/],
    [{ content: "x", occurred_at: "0000-01-01T00:00:00Z" }, 422, /occurred_at/],
    [{ content: "x", user_id: "a", entity_id: "b" }, 422, /entity_id/],
    [{ content: "x", userId: "a" }, 422, /not a known field/],
    [{ content: "x", metadata: { x: "x".repeat(20_000) } }, 413, /16 KiB/],
  ])("bad input is refused with its cause (%#)", async (body, status, message) => {
    const answer = await agent.post("/v1/memories", body);
    expect([answer.status, answer.body.error.message]).toEqual([status, expect.stringMatching(message)]);
  });

  test("the collection header and the agent role are enforced", async () => {
    const headers = { "x-hebbrix-require-collection": "true" };
    expect((await agent.post("/v1/search", { query: "x" }, { headers })).status).toBe(422);
    expect((await admin.post("/v1/search", { query: "x" })).status).toBe(403);
  });

  test("another tenant's memory or collection, or another user's by name, is a 404", async () => {
    const collection_id = await newCollection();
    const id = await endUser(gateway, { collection_id }).remember("Private");
    const answers = [
      await stranger.get(`/v1/memories/${id}`),
      await patch(id, { content: "Mine" }, stranger),
      await stranger.delete(`/v1/memories/${id}`),
      await stranger.post("/v1/feedback/relevance", { memory_id: id, query: "x", is_relevant: false }),
      await stranger.post("/v1/search", { query: "private", collection_id, scope: "all" }),
      await agent.get(`/v1/memories/${id}?user_id=someone-else`),
    ];
    expect(answers.map(({ status }) => status)).toEqual(answers.map(() => 404));
  });
});

describe("superseding", () => {
  test("PATCH makes a revision, and of two at once only one wins", async () => {
    const user = endUser(gateway);
    const id = await user.remember("Lives in Oslo", { profile_key: "home", metadata: { from: "form" } });
    const answers = await Promise.all(["Rome", "Paris"].map((city) => patch(id, { content: `Lives in ${city}` })));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
    const { body } = answers.find(({ status }) => status === 200);
    expect(body).toMatchObject({ kind: "revision", profile_key: "home", metadata: { from: "form" } });
    expect(await user.profile()).toEqual([body.content]);
    expect((await agent.get(`/v1/memories/${id}`)).body).toMatchObject({
      status: "superseded",
      superseded_by: body.id,
    });
  });

  test("a change of metadata alone keeps the time of the event", async () => {
    const occurred_at = "2020-03-01T00:00:00.000Z";
    const id = await endUser(gateway).remember("Moved to Oslo", { occurred_at });
    expect((await patch(id, { metadata: { checked: true } })).body).toMatchObject({ occurred_at });
  });

  test("of two facts with one key the later event is current, whichever is written last", async () => {
    const user = endUser(gateway);
    for (const year of [2020, 2024, 2022]) {
      await user.remember(`Home of ${year}`, { profile_key: "home", occurred_at: `${year}-01-01T00:00:00Z` });
    }
    expect(await user.profile()).toEqual(["Home of 2024"]);
    expect(await user.contents()).toEqual(["Home of 2024"]);
  });

  test("a batch of facts settles each key against the stored facts and its own", async () => {
    const user = endUser(gateway);
    const stated = (profile_key, year) => ({
      content: `${profile_key} ${year}`,
      profile_key,
      occurred_at: `${year}-01-01`,
    });
    const store = async (...memories) =>
      (await agent.post("/v1/memories/batch", { ...user.scope, memories })).body.memory_ids;
    const [old] = await store(stated("city", 2020), stated("job", 2024));
    await user.profile();
    const ids = await store(stated("city", 2021), stated("job", 2022), stated("city", 2023), stated("city", 2022));
    expect(await user.profile()).toEqual(["job 2024", "city 2023"]);
    expect(await user.contents()).toEqual(["city 2023", "job 2024"]);
    expect((await agent.get(`/v1/memories/${old}`)).body.superseded_by).toBe(ids[0]);
  });

  test("DELETE takes the earlier versions with it", async () => {
    const user = endUser(gateway);
    const old = await user.remember("Lives in Oslo");
    const { id } = (await patch(old, { content: "Lives in Rome" })).body;
    await agent.delete(`/v1/memories/${id}`);
    for (const gone of [old, id]) expect((await agent.get(`/v1/memories/${gone}`)).status).toBe(404);
    expect((await user.search("lives")).results).toEqual([]);
  });
});

describe("erasing", () => {
  test("an end user loses memories, facts, feedback, history and stored replies, under every agent", async () => {
    const [user, bystander] = [endUser(gateway), endUser(gateway)];
    const others = [{ agent_id: "a" }, { collection_id: await newCollection() }];
    const scopes = [user, ...others.map((more) => endUser(gateway, { ...user.scope, ...more }))];
    for (const each of [...scopes, bystander]) await each.remember("Secret plan", { profile_key: "plan" });
    const memory_id = await user.remember("Secret diary");
    await agent.post("/v1/feedback/relevance", { memory_id, query: "secret", is_relevant: true });
    const keyed = { headers: { "idempotency-key": "erased" } };
    const send = () => user.chat("secret diary", { session_id: "s", features: { learning: false } }, keyed);
    expect(JSON.stringify(await send())).toContain("Secret diary");

    expect((await agent.delete(`/v1/memories?${user.query}`)).body).toEqual({ erased_memories: 4 });
    for (const each of scopes) expect([await each.contents(), await each.profile()]).toEqual([[], []]);
    expect((await agent.get(`/v1/chat/sessions/s?${user.query}`)).status).toBe(404);
    expect((await user.ask("secret")).context).toMatchObject({ memories: [], relevance_feedback: { relevant: 0 } });
    expect((await agent.chat({}, keyed)).body.error.code).toBe("idempotency_spent");
    expect(await bystander.profile()).toEqual(["Secret plan"]);
  });

  test("naming a collection confines it, and naming no user is refused", async () => {
    const user = endUser(gateway);
    const inOther = endUser(gateway, { ...user.scope, collection_id: await newCollection() });
    await user.remember("Stays");
    await agent.post("/v1/memories/batch", { ...inOther.scope, memories: Array(700).fill({ content: "Goes" }) });
    await inOther.search("goes");
    expect((await agent.delete(`/v1/memories?${inOther.query}`)).body).toEqual({ erased_memories: 700 });
    expect((await inOther.search("goes")).results).toEqual([]);
    expect((await agent.delete("/v1/memories")).status).toBe(422);
    expect(await user.contents()).toEqual(["Stays"]);
  });

  test("deleting a collection deletes its memories", async () => {
    const collection_id = await newCollection();
    const id = await endUser(gateway, { collection_id }).remember("Goes");
    await admin.delete(`/v1/collections/${collection_id}`);
    expect((await agent.get(`/v1/memories/${id}`)).status).toBe(404);
  });
});

test("no prompt, reply or trace ever holds a memory that is superseded or out of scope", async () => {
  const admins = [admin, await admin.newKey({ principal: "admin", roles: ["admin"], tenant: "elsewhere" })];
  const clients = [agent, stranger];
  const place = fc.record({
    tenant: fc.nat(1),
    collection: fc.nat(1),
    // The same names on both sides, so that swapping user and agent would show.
    user_id: fc.constantFrom(undefined, "a", "b"),
    agent_id: fc.constantFrom(undefined, "a"),
  });
  const step = fc.record({
    act: fc.constantFrom("write", "write", "write", "learn", "revise", "delete", "erase", "read", "read"),
    at: fc.nat(),
    pick: fc.nat(),
    key: fc.constantFrom(undefined, "home", "safety.diet"),
    mode: fc.constantFrom("strict", "soft", "off"),
    all: fc.boolean(),
    question: fc.constantFrom("Which garden note?", "Nothing alike"),
  });
  let shown = 0;

  const property = fc.asyncProperty(
    fc.array(place, { minLength: 2, maxLength: 4 }),
    fc.array(step, { minLength: 10, maxLength: 20 }),
    async (places, steps) => {
      const collections = await Promise.all(
        admins.map((each) => Promise.all([newCollection(each), newCollection(each)])),
      );
      const stored = [];
      const together = (a, b, fields = ["user_id", "agent_id"]) =>
        ["tenant", "collection", ...fields].every((field) => a[field] === b[field]);
      const retire = (which) => {
        for (const each of stored.filter(which)) each.current = false;
      };
      const userAt = ({ tenant, collection, ...names }) =>
        endUser(gateway, { ...names, collection_id: collections[tenant][collection] }, clients[tenant]);
      const check = (text, where, all) => {
        for (const each of stored) {
          const allowed = each.current && together(each.where, where, all ? [] : undefined);
          if (allowed) shown += Number(text.includes(each.content));
          else for (const trace of [each.content, each.id]) expect(text).not.toContain(trace);
        }
      };
      const read = async (where, { mode, all, question }) => {
        const options = { grounding_mode: mode, scope: all ? "all" : "exact" };
        const user = userAt(where);
        const asked = await user.ask(question, { ...options, features: { deep_analytics: true } });
        check(JSON.stringify([asked, await user.search(question, options), await user.profile()]), where, all);
      };

      for (const [number, { act, at, pick, key, ...options }] of steps.entries()) {
        const where = places[at % places.length];
        const user = userAt(where);
        const content = `Garden note <${number}>`;
        const target = stored[pick % stored.length];
        const add = (id, where, key) => {
          retire((each) => key !== undefined && each.key === key && together(each.where, where));
          stored.push({ id, content, where, key, current: true });
        };
        if (act === "write") {
          add(await user.remember(content, { profile_key: key, session_id: "shared" }), where, key);
        } else if (act === "learn") {
          const named = target?.current ? target : undefined;
          script(model, () => factsReply(fact(content, key ?? null, named ? [named.id] : [])));
          const [id] = (await user.finished(await user.chat("Garden news", { features: { learning: true } })))
            .memory_ids;
          check(model.requests.at(-1).text, where, false);
          const replaced = named && together(named.where, where) ? named : undefined;
          retire((each) => each === replaced);
          add(id, where, key ?? replaced?.key);
        } else if (act === "revise" && target?.current) {
          target.current = false;
          add((await patch(target.id, { content }, clients[target.where.tenant])).body.id, target.where, target.key);
        } else if (act === "delete" && target?.current) {
          target.current = false;
          await clients[target.where.tenant].delete(`/v1/memories/${target.id}`);
        } else if (act === "erase" && where.user_id) {
          await clients[where.tenant].delete(`/v1/memories?${userAt({ ...where, agent_id: undefined }).query}`);
          retire((each) => together(each.where, where, ["user_id"]));
        } else {
          await read(where, options);
        }
      }
      for (const [number, where] of places.entries()) await read(where, steps[number]);
    },
  );
  await fc.assert(property, runs(20));
  expect(shown).toBeGreaterThan(20);
}, 180_000);
