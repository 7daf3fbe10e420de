// A gateway with the `terms` rules, and short ways to ask it on the Responses API.

import { createParser } from "eventsource-parser";
import OpenAI from "openai";
import { callItem, outputReply, toolCall } from "../../../src/testing/index.ts";
import { PROFILES, useDesk } from "../../approvals/desk.ts";

const everyTool = (verdict) => ({ "*": { policy_key: "desk", verdict } });

export const TOOLS = ["read", "wipe", "pay"].map((name) => ({
  type: "function",
  name,
  parameters: { type: "object", properties: { amount: { type: "number" } } },
}));

export const call = (name, args = { amount: 5 }, fields = {}) => callItem(toolCall(name, args, fields));

export function eventsOf({ text }) {
  const events = [];
  createParser({ onEvent: ({ data }) => events.push(JSON.parse(data)) }).feed(text);
  return events;
}

/** The response, whether or not it was streamed. */
export const responseOf = (reply) => reply.body ?? eventsOf(reply).at(-1).response;

export const typesOf = (reply) => responseOf(reply).output.map(({ type }) => type);

export const post = (agent, fields = {}, options = undefined) =>
  agent.post("/v1/responses", { model: "scripted", input: "Hello", tools: TOOLS, ...fields }, options);

/** As `openai`'s stream helper puts it together, which throws at a gap or an unknown event. */
export const assembled = (agent, fields = {}) =>
  new OpenAI(agent.connection).responses
    .stream({ model: "scripted", input: "Hello", tools: TOOLS, ...fields })
    .finalResponse();

export async function useResponses(settings = {}) {
  const profiles = {
    ...PROFILES,
    allows: { hosted_tools: ["mcp", "web_search*"], bindings: everyTool("act") },
    blocks: { hosted_tools: ["mcp", "web_search*"], bindings: everyTool("block") },
  };
  const desk = await useDesk({ profiles, ...settings });
  return {
    ...desk,
    model: desk.gateway.model,
    /** Has the model answer with these items. */
    ask(agent, items, fields = {}, options = undefined) {
      desk.gateway.model.reply(outputReply(...items));
      return post(agent, fields, options);
    },
  };
}
