import { beforeEach, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { endUser, eventually, gate } from "./support.ts";

const settingsFor = (embedding_model) => ({ memory: { embedding_model, embedding_timeout_ms: 20_000 } });
const gateway = await useGateway(settingsFor("first"));
const { model, agent } = gateway;

/** One axis for each topic. The second model swaps the axes, so mixed vectors would find the wrong topic. */
function embed(text, { body }) {
  const topics = [/spaniel|pet/i, /hatchback|vehicle/i].map((topic) => Number(topic.test(text)));
  return [...(body.model === "first" ? topics : topics.reverse()), 0.1];
}

beforeEach(() => {
  model.embed = embed;
});

async function owner() {
  const user = endUser(gateway);
  await user.remember("Has a spaniel");
  await user.remember("Drives a hatchback");
  return user;
}
const contents = ({ results }) => results.map(({ content }) => content);

test("a paraphrase with no word in common is found at once, and is evidence for its own facet alone", async () => {
  const user = await owner();
  expect(contents(await user.search("Which pet?"))).toEqual(["Has a spaniel"]);
  const { context, reply } = await user.ask("Which pet do I keep and what is my blood type?");
  expect(context.retrieval_trace.embeddings).toBe("used");
  expect(reply.grounding.facets.map(({ status }) => status)).toEqual(["supported", "no_evidence"]);
});

test("an empty scope asks for no vector", async () => {
  await endUser(gateway).ask("Which pet?");
  expect(model.embeddingRequests).toEqual([]);
});

test("when the route fails, writes and retrieval go on by words, and vectors follow later", async () => {
  model.embed = () => Promise.reject(new Error("down"));
  const user = await owner();
  const { context } = await user.ask("My spaniel?");
  expect(context).toMatchObject({
    memories: [{ content: "Has a spaniel" }],
    retrieval_trace: { embeddings: "unavailable" },
  });
  model.embed = embed;
  await eventually(async () => expect(contents(await user.search("Which vehicle?"))).toEqual(["Drives a hatchback"]));
});

test("a large batch is embedded in the background", async () => {
  const user = endUser(gateway);
  const memories = [...Array(99).fill({ content: "Filler" }), { content: "Has a spaniel" }];
  await agent.post("/v1/memories/batch", { ...user.scope, memories });
  await eventually(async () => expect(contents(await user.search("Which pet?"))).toEqual(["Has a spaniel"]));
});

test("a change of model re-embeds in the background, and never mixes vectors", async () => {
  const user = await owner();
  const held = gate();
  model.embed = (text, request) =>
    text.endsWith("?") ? embed(text, request) : held.opened.then(() => embed(text, request));
  await gateway.restart(settingsFor("second"));
  expect(await user.search("Which pet?")).toMatchObject({ results: [], embeddings: "used" });
  held.open();
  await eventually(async () => expect(contents(await user.search("Which pet?"))).toEqual(["Has a spaniel"]));
});

test("a route that hangs is given up on", async () => {
  const user = await owner();
  await gateway.restart({ memory: { embedding_model: "second", embedding_timeout_ms: 50 } });
  model.embed = () => gate().opened;
  expect(await user.search("spaniel")).toMatchObject({
    results: [{ content: "Has a spaniel" }],
    embeddings: "unavailable",
  });
});
